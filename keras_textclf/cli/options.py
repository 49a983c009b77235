"""The arguments and options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from keras_textclf.data.readers.options import EXTRA_CELLS, FORMATS, DatasetOptions
from keras_textclf.files import check_writable

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Share(click.FloatRange):
    """A number from 0 to 1."""

    name = "share"

    def __init__(self, **ends: bool) -> None:
        super().__init__(0, 1, **ends)

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        if not (number := super().convert(value, param, ctx)) >= 0:  # NaN is inside any range.
            self.fail(f"{value} is not a number from 0 to 1.", param, ctx)
        return number


class LabelValue(click.ParamType):
    """`LABEL=VALUE` as a pair, or one of some plain words."""

    name = "label=value"

    def __init__(self, value_type: click.ParamType, *words: str) -> None:
        self.value_type, self.words = value_type, words

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        if value in self.words:
            return value
        label, _, number = value.rpartition("=")
        if not label:
            self.fail(f"{value!r} is not {' or '.join([*self.words, 'LABEL=NUMBER'])}.", param, ctx)
        return label, self.value_type.convert(number, param, ctx)


def _size(value: str) -> int:
    from keras_textclf.transform.sizes import parse_size

    return parse_size(value)


def _model_file(value: str) -> Path:
    if Path(value).suffix != ".keras":
        raise ValueError(f"{value} must end in .keras. To serve a model, use textclf export.")
    check_writable(value)
    return Path(value)


def _reader_flags(*flags: Decorator) -> Decorator:
    """Declare these flags, and hand the ones that were given to the command as `reading`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def gather(**values: Any) -> Any:
            reading = {name: values.pop(name, None) for name in DatasetOptions.__annotations__}
            return command(reading=given(**reading), **values)

        decorated: Callable[..., Any] = gather
        for flag in reversed(flags):
            decorated = flag(decorated)
        return decorated

    return decorate


def given(**values: Any) -> dict[str, Any]:
    """Those of the values that the user typed."""
    return {name: value for name, value in values.items() if value is not None and value != ()}


def refuse(values: dict[str, Any], reason: str) -> None:
    """Stop at the first of these options that was given, as it would have no effect."""
    for name in given(**values):
        raise click.UsageError(f"{flag_of(name)} {reason}.")


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


_ANY_FILE = (
    click.option(
        "--text-column", multiple=True, metavar="NAME", help="Name or position. Repeat to join."
    ),
    click.option("--format", type=click.Choice(FORMATS), help="The input's format."),
    click.option("--encoding", metavar="NAME", help="The input's encoding, if it is not UTF-8."),
    click.option("--delimiter", metavar="MARK", help="What separates cells: any string, or tab."),
    click.option("--header/--no-header", default=None, help="Whether the first row names columns."),
    click.option("--quotes/--no-quotes", default=None, help='Whether " encloses cells.'),
    click.option(
        "--extra-cells", type=click.Choice(EXTRA_CELLS), help="For rows with too many cells."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
)
_LABELS = (
    click.option(
        "--label-column", multiple=True, metavar="NAME", help="Repeat for columns of 0 and 1."
    ),
    click.option("--label-separator", metavar="MARK", help="What joins several labels, or none."),
    click.option(
        "--keep-label", multiple=True, metavar="NAME", help="A class named like nan or NULL."
    ),
    click.option(
        "--skip-incomplete", is_flag=True, default=None, help="Skip rows with no label or text."
    ),
)
reads_texts = _reader_flags(*_ANY_FILE)
reads_labels = _reader_flags(*_ANY_FILE, *_LABELS)

COUNT = click.IntRange(min=1)
model_argument = click.argument("model_path", metavar="MODEL")
data_argument = click.argument("data_path", metavar="DATA")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
test_option = click.option("--test", metavar="FILE", help="A labelled test file.")
out_of_scope_option = click.option(
    "--out-of-scope", metavar="FILE", help="Texts that fit no label."
)
log_dir_option = click.option("--log-dir", metavar="FOLDER", help="Write TensorBoard logs here.")
out_option = click.option(
    "--out", "-o", required=True, type=_model_file, metavar="FILE.keras", help="The model to write."
)
max_size_option = click.option(
    "--max-size", type=_size, metavar="SIZE", help="A cap on the exported file, e.g. 1MB."
)
