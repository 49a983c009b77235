"""textclf audit"""

from collections import defaultdict, deque
from typing import Any

import click

import keras_textclf as ktc
from keras_textclf.cli import options
from keras_textclf.cli.builder_flags import BuilderCommand
from keras_textclf.cli.console import progress, say
from keras_textclf.cli.inputs import layout_of, open_records, read_labelled
from keras_textclf.cli.rows import RowOutput, output_options
from keras_textclf.data.dataset import Dataset
from keras_textclf.errors import InputError
from keras_textclf.models import model_names

_DIGITS = 4


@click.command(cls=BuilderCommand)
@options.data_argument
@click.option(
    "--model",
    type=click.Choice(model_names()),
    default="fasttext",
    show_default=True,
    metavar="NAME",
    help="The architecture that judges. It takes the flags that `textclf models NAME` lists.",
)
@output_options
@options.reads_labels
def audit(data_path: str, out: str, output_format: str | None, reading: Any, **judge: Any) -> None:
    """List the rows whose label is likely wrong, the likeliest first.

    Each has the input's columns, then suggested_label, and score: the probability that the given
    label is wrong.
    """
    output = RowOutput(out, output_format, data_path)
    data = read_labelled(data_path, reading)
    columns, cells = _input_rows(data_path, reading, data)
    with progress():
        found = ktc.audit(data, **options.given(**judge))
    rows = ((cells[s.row], [s.suggested, round(s.score, _DIGITS)]) for s in found)
    output.write(columns, ["suggested_label", "score"], rows)
    say(found.summary())


def _input_rows(path: str, reading: Any, data: Dataset) -> tuple[list[str], list[list[Any]]]:
    """The file's columns and each row's cells or, if it is no plain table, its text and label."""
    as_read = ["text", "label"], [list(row) for row in data]
    if path == "-":
        return as_read
    cells: dict[str, deque[list[Any]]] = defaultdict(deque)
    try:
        records = open_records(path, layout_of(reading), data)
        for record in records:
            cells[record.text].append(record.cells)
        rows = [cells[text].popleft() for text in data.texts]
    except (InputError, IndexError):
        return as_read
    has_labels = set(data.label_columns) <= set(records.columns)
    return (records.columns, rows) if has_labels else as_read
