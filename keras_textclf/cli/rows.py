"""Writing input rows out again, with columns added."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import click

from keras_textclf.cli.console import UTF8
from keras_textclf.data.writers import WRITERS
from keras_textclf.files import atomic, check_not_input


def output_options(command: Any) -> Any:
    out = click.option(
        "--out", "-o", default="-", metavar="FILE", help="Write here, all or nothing."
    )
    output_format = click.option(
        "--output-format",
        type=click.Choice(list(WRITERS)),
        help="By default csv, unless --out ends in .jsonl.",
    )
    return out(output_format(command))


class RowOutput:
    """Where `--out` and `--output-format` say to write. It must be none of the `inputs`."""

    def __init__(self, out: str, output_format: str | None, *inputs: str) -> None:
        if out != "-":
            check_not_input(out, *inputs)
        implied = "jsonl" if Path(out).suffix.lower() in (".jsonl", ".ndjson") else "csv"
        self._out, self.writer = out, WRITERS[output_format or implied]

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        path = Path(self._out)
        if self._out == "-":
            yield sys.stdout
        elif path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            with path.open("w", newline="", **UTF8) as stream:
                yield stream
        else:
            with atomic(path) as draft, draft.open("w", newline="", **UTF8) as stream:
                yield stream

    def write(
        self,
        columns: Sequence[str],
        added: Sequence[str],
        rows: Iterable[tuple[Sequence[Any], Sequence[Any]]],
    ) -> None:
        """Each row is its input cells and its added values."""
        with self.open() as stream:
            writer = self.writer(stream, columns, added)
            for cells, values in rows:
                writer.write(cells, values)
