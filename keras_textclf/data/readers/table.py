"""What every format is read into."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from keras_textclf.data.readers.source import peek

Row = tuple[int, list[Any]]  # position in the file, and cells; None is a cell that is not there

NUMBER = re.compile(r"\s*[-+]?\d+([.,]\d*)?\s*")
FLAGS = {
    **dict.fromkeys(("1", "1.0", "1.", "true", "yes"), True),
    **dict.fromkeys(("0", "0.0", "0.", "false", "no", "", "nan", "null", "#n/a"), False),
}


@dataclass
class Table:
    """Column names and a single pass over the rows.

    Rows are never shorter than `columns`. Only a delimited file has longer ones.
    """

    columns: list[str]
    rows: Iterator[Row]
    named: bool = True  # False where the columns are just numbered
    delimiter: str = ""
    tool: str = ""  # the labelling tool that exported it
    label: str | None = None  # the column that this tool keeps labels in

    def __post_init__(self) -> None:
        head, self.rows = peek(self.rows, row_size)
        self.empty = not head
        self.sample = [cells for _, cells in head if len(cells) <= len(self.columns)]
        self._values: dict[int, list[str]] = {}

    def cells(self, name: str) -> list[Any]:
        """What the first rows hold in a column, without the empty cells."""
        column = self.columns.index(name)
        cells = (row[column] for row in self.sample if column < len(row))
        return [cell for cell in cells if cell is not None and cell != ""]

    def values(self, column: int) -> list[str]:
        """The same as text, and without the objects."""
        if column not in self._values:
            cells = (row[column] for row in self.sample if column < len(row))
            texts = (as_text(cell).strip() for cell in cells if not is_nested(cell))
            self._values[column] = list(filter(None, texts))
        return self._values[column]

    def varies(self, column: int, share: float = 0.5) -> bool:
        """Whether more than this share of a column's first values are different."""
        return len(set(self.values(column))) > share * len(self.values(column))


def is_nested(cell: Any) -> bool:
    """Whether a cell is an object, or a list with one inside. Such a cell has no text."""
    if isinstance(cell, list):
        return any(map(is_nested, cell))
    return isinstance(cell, dict | tuple)  # Arrow gives a map as a list of tuples.


def row_size(row: Row) -> int:
    return sum(len(cell) + 8 if isinstance(cell, str) else 8 for cell in row[1])


def as_text(cell: Any) -> str:
    """A cell as a person would read it: 7.0 is "7", and a list of tokens is a sentence."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, list):
        return " ".join(map(as_text, cell))
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def unique_names(names: Iterable[str]) -> list[str]:
    """Column names with blanks replaced by their position and repeats numbered."""
    unique: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        name = name.strip() or str(position)
        while name in unique:
            name = f"{name}_{position}"
        unique[name] = None
    return list(unique)
