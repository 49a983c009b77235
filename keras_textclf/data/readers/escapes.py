r"""What the csv module cannot read as it stands: a lone CR in a line, and \" for a quote."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator

from keras_textclf.data.readers.table import Row

# Decoded text never holds a lone surrogate, so these can stand in while lines are split.
_HIDDEN_CR, _HIDDEN_QUOTE = "\ud800", "\ud801"


class Escapes:
    """Hides such characters from the parser, and puts them back into the cells."""

    def __init__(self, head: list[str], delimiter: str, quoted: bool) -> None:
        mark = re.escape(delimiter)
        # By the rules of CSV this quote would close the cell, yet the cell goes on.
        self._proof = re.compile(rf'(?:^|{mark}) ?"[^"]*\\"[^"\r\n{mark}]') if quoted else None
        self._backslashes = self._hidden = False
        if self._proof and any('\\"' in line for line in head):
            self._backslashes = any(map(self._proof.search, head)) or (
                not _parses(head, delimiter) and _parses(map(_hide_quotes, head), delimiter)
            )

    def hide(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            if "\r" in line and "\r" in (body := line.rstrip("\r\n")):
                line, self._hidden = body.replace("\r", _HIDDEN_CR) + line[len(body) :], True
            if "\\" in line and (self._backslashes or (self._proof and self._proof.search(line))):
                line = _hide_quotes(line)
                self._backslashes = self._hidden = True
            yield line

    def restore(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            if self._hidden:
                row[1][:] = (
                    c.replace(_HIDDEN_CR, "\r").replace(_HIDDEN_QUOTE, '"') for c in row[1]
                )
            yield row


def _hide_quotes(line: str) -> str:
    return "\\".join(part.replace('\\"', _HIDDEN_QUOTE) for part in line.split("\\\\"))


def _parses(lines: Iterable[str], delimiter: str) -> bool:
    try:
        deque(csv.reader(lines, delimiter=delimiter, strict=True), maxlen=0)
    except csv.Error:
        return False
    return True
