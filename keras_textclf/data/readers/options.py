"""What a user can say about a file. Each option is a command-line flag of the same name."""

from collections.abc import Sequence
from typing import TypedDict

from keras_textclf.errors import InputError

FORMATS = (
    *("csv", "tsv", "jsonl", "json", "parquet", "xlsx"),
    *("rasa", "fasttext", "label-text", "folder", "lines"),
)
EXTRA_CELLS = ("text", "ignore")


class ReadOptions(TypedDict, total=False):
    """Options for any file. None, like leaving one out, asks for the default."""

    text_column: str | Sequence[str] | None
    preferred_columns: Sequence[str] | None
    text_joiner: str | None
    format: str | None
    encoding: str | None
    delimiter: str | None
    header: bool | None
    quotes: bool | None
    extra_cells: str | None
    sheet: str | None


class DatasetOptions(ReadOptions, total=False):
    """Options for a file with labels."""

    label_column: str | Sequence[str] | None
    label_separator: str | None
    keep_label: str | Sequence[str] | None
    skip_incomplete: bool | None


def check_options(options: ReadOptions, known: type) -> None:
    """Refuse a misspelt option or a value that is not one of its choices."""
    names = known.__annotations__
    if unknown := sorted(options.keys() - names):
        raise TypeError(f"Unknown option {unknown[0]!r}. The options are: {', '.join(names)}.")
    for name, choices in [("format", FORMATS), ("extra_cells", EXTRA_CELLS)]:
        if (value := options.get(name)) not in (None, *choices):
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} must be one of {', '.join(choices)}, not {value!r}.")


def as_list(value: str | Sequence[str] | None) -> list[str]:
    """The values of an option that may be given once, several times or not at all."""
    if value is None:
        return []
    return [str(value)] if isinstance(value, str | int) else [str(item) for item in value]
