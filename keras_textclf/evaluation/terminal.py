"""Users' text, made safe and aligned for a terminal."""

import re
import unicodedata
from collections.abc import Sequence

# Control codes, line separators, the marks that reorder text, and surrogates, which do not encode.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """One line, with a space for each tab or line break and U+FFFD for other control codes."""
    return _UNSAFE.sub(lambda match: " " if match[0].isspace() else "\ufffd", str(text))


def display_width(text: str) -> int:
    """The columns that a text takes: two for a Chinese character, none for a combining mark."""
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if unicodedata.category(character) not in ("Mn", "Me", "Cf")
    )


def clipped(text: str, width: int) -> str:
    """The text, ending in an ellipsis if it had to be cut to fit this many columns."""
    if display_width(text) <= width:
        return text
    text = text[:width]
    while display_width(text) >= width:
        text = text[:-1]
    return text + "…"


def format_table(rows: Sequence[Sequence[object]], left: int = 1) -> str:
    """Rows as aligned lines: the first `left` columns flush left, the others flush right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(display_width, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - display_width(cell))
        return cell + gap if column < left else gap + cell

    return "\n".join("  ".join(map(padded, range(len(row)), row)).rstrip() for row in cells)
