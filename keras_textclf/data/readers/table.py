"""What every format is read into."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from keras_textclf.data.readers.source import peek

Row = tuple[int, list[Any]]  # position in the file, and cells; None is a cell that is not there


@dataclass
class Table:
    """Column names and a single pass over the rows.

    Rows are never shorter than `columns`. Only a delimited file has longer ones.
    """

    columns: list[str]
    rows: Iterator[Row]
    named: bool = True  # False where the columns are just numbered
    delimiter: str = ""

    def __post_init__(self) -> None:
        head, self.rows = peek(self.rows, row_size)
        self.empty = not head
        self.sample = [cells for _, cells in head if len(cells) <= len(self.columns)]

    def values(self, column: int) -> list[str]:
        """What the first rows hold in a column, as text, without the empty cells."""
        cells = (row[column] for row in self.sample if column < len(row))
        return [value for cell in cells if (value := as_text(cell).strip())]


def row_size(row: Row) -> int:
    return sum(len(cell) + 8 if isinstance(cell, str) else 8 for cell in row[1])


def as_text(cell: Any) -> str:
    """A cell as a person would read it: 7.0 is "7", and a list of tokens is a sentence."""
    if isinstance(cell, str):
        return cell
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
