"""Writing input rows out again, one at a time, with more columns added."""

import csv
import json
import math
import re
from collections.abc import Sequence
from typing import Any, TextIO

from keras_textclf.errors import InputError

LABEL_JOINER = "|"
# With any apostrophes of its own in front, so that removing ours gives every text back.
_FORMULA = re.compile(r"'*([\t\r]|\s*[-=+@－＝＋＠])")
_NEGATIVE_NUMBER = re.compile(r"-(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def output_columns(columns: Sequence[str], added: Sequence[str]) -> list[str]:
    """Input columns keep their names; an added one that clashes gets the prefix "predicted_"."""
    names = list(columns)
    for name in added:
        if name in names:
            while name in names or name in added:
                name = f"predicted_{name}"
        names.append(name)
    return names


def guard(text: str) -> str:
    """A cell that a spreadsheet shows as text, where it would have run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def unguard(cell: str) -> str:
    """The text that `guard` was given."""
    return cell[1:] if cell.startswith("'") and guard(cell[1:]) == cell else cell


def is_own_header(names: Sequence[str]) -> bool:
    """Whether we may have written a table: we add a label and a score to every row."""
    lower = [name.lower() for name in names]
    return "score" in lower and any(name == "label" or name.endswith("_label") for name in lower)


class CsvWriter:
    """CSV with a header, in which no text can run as a spreadsheet formula."""

    def __init__(self, stream: TextIO, columns: Sequence[str], added: Sequence[str]) -> None:
        self._columns, self._width = columns, len(columns)
        # The csv module quotes a carriage return only if its line terminator has one.
        self._writer = csv.writer(_UnixLineEnds(stream), lineterminator="\r\n")
        self._writer.writerow(map(_csv_cell, output_columns(columns, added)))

    def write(self, cells: Sequence[Any], values: Sequence[Any]) -> None:
        """One input row and its added values. An added list is joined by a vertical bar."""
        if len(cells) > self._width:
            raise InputError(
                f"The input's key {self._columns[self._width]!r} first appears after the CSV "
                "header was written. Write JSON Lines instead."
            )
        added = (
            LABEL_JOINER.join(map(str, item)) if isinstance(item, list) else item for item in values
        )
        self._writer.writerow(map(_csv_cell, [*cells, *added]))


class JsonLinesWriter:
    """One JSON object per row."""

    def __init__(self, stream: TextIO, columns: Sequence[str], added: Sequence[str]) -> None:
        self._stream, self._columns, self._added = stream, columns, added
        self._names: list[str] = []

    def write(self, cells: Sequence[Any], values: Sequence[Any]) -> None:
        """One input row and its added values."""
        if len(self._names) != len(cells) + len(values):
            self._names = output_columns(self._columns[: len(cells)], self._added)
        row = dict(zip(self._names, [*cells, *values], strict=True))
        self._stream.write(_json(row) + "\n")


WRITERS: dict[str, type[CsvWriter | JsonLinesWriter]] = {"csv": CsvWriter, "jsonl": JsonLinesWriter}


class _UnixLineEnds:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, row: str) -> None:
        self._stream.write(row.removesuffix("\r\n") + "\n")


def _csv_cell(value: Any) -> str:
    if type(value) is str:  # Nearly every cell is one of these two, so they go first.
        return guard(value)
    if type(value) is float and math.isfinite(value):
        return str(value)
    value = _plain(value)
    if value is None:
        return ""
    return guard(_json(value) if isinstance(value, list | dict) else str(value))


def _json(value: Any) -> str:
    return json.dumps(_plain(value), ensure_ascii=False, default=str)


def _plain(value: Any) -> Any:
    """A value without NumPy types, and without the NaN and infinities that JSON lacks."""
    if type(value) is str:
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
