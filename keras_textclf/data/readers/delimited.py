"""CSV and TSV: finding the delimiter, and splitting lines into cells."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from statistics import mode

from keras_textclf.data.readers.grid import HEADER_WITHIN, extent, grid_table
from keras_textclf.data.readers.limits import MAX_CELL
from keras_textclf.data.readers.names import HeaderNames
from keras_textclf.data.readers.source import Source, peek
from keras_textclf.data.readers.table import Row, Table

DELIMITERS = "\t;,|"
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


def read_delimited(source: Source, lines: Iterator[str], likely: str) -> Table:
    """`likely` is the delimiter that the file's name suggests, which settles a tie."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    head, lines = peek(lines, len)
    declared = _SEP_LINE.fullmatch(head[0]) if head else None
    if declared:
        lines, head = islice(lines, 1, None), head[1:]
    start = 2 if declared else 1
    given = source.options.get("delimiter")
    delimiter = _SPELLED.get(given or "", given) or (declared and declared[1])
    delimiter = delimiter or _find_delimiter(source, head, likely)
    quotes = source.options.get("quotes")
    if quotes is False or len(delimiter) > 1 or delimiter in '"\r\n':
        rows = ((at, _split(line, delimiter)) for at, line in enumerate(lines, start))
        return grid_table(source, rows, delimiter)
    if delimiter == "\t" and not quotes:
        return grid_table(source, _tabbed(source, lines, start, head), delimiter)
    filled, typed = [line for line in head if line.strip()] or [""], delimiter + " "
    spaced = filled[0].count(delimiter) == filled[0].count(typed)
    spaced = spaced and all(typed in line for line in filled)
    return grid_table(source, _quoted(source, lines, start, delimiter, spaced), delimiter)


def sample_rows(head: list[str], delimiter: str) -> list[list[str]]:
    """Roughly the rows that a delimiter would give, for judging it."""
    rows = []
    head = [line if len(line) < 20_000 else line[:10_000] + line[-10_000:] for line in head]
    with suppress(csv.Error):
        for cells in csv.reader(head, delimiter=delimiter):
            if extent(cells):
                rows.append(cells)
    return rows


def _find_delimiter(source: Source, head: list[str], likely: str) -> str:
    names = HeaderNames(source.options)

    def merit(delimiter: str) -> tuple[int, float, bool]:
        rows = sample_rows(head, delimiter) or [[]]
        widths = Counter(count for cells in rows if (count := extent(cells)) > 1)
        top = [cells for cells in rows[:HEADER_WITHIN] if len(cells) > 1]
        # One usual name counts only at the top: further down it may be a word in a text.
        named = 2 * (2 in map(names.score, top)) or (len(rows[0]) > 1 and names.score(rows[0]))
        regular = (widths.total() + max(widths.values(), default=0)) / (2 * len(rows))
        return named, regular if regular > 0.5 else 0, delimiter == likely

    return max(DELIMITERS, key=merit)


def _split(line: str, delimiter: str) -> list[str]:
    line = line.rstrip("\r\n")
    return line.split(delimiter) if line else []


def _quoted(
    source: Source, lines: Iterable[str], start: int, delimiter: str, spaced: bool
) -> Iterator[Row]:
    """Rows by the rules of CSV, refusing quotes that break them."""
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=spaced)
    at = start
    try:
        for cells in reader:
            yield at, cells
            at = start + reader.line_num
    except csv.Error as error:
        cause = "a quoted cell is not closed where it should be"
        if "limit" in str(error):
            cause = f"a cell is past the limit of {MAX_CELL:,} characters, or its quote is open"
        raise source.error(
            f"{cause}. If quotes are ordinary characters in this file, pass --no-quotes.", at
        ) from error


def _tabbed(source: Source, lines: Iterator[str], at: int, head: list[str]) -> Iterator[Row]:
    """Rows of a TSV file, which may quote its cells or may just have quotes in its texts.

    Quotes count only where they are well formed and do not swallow lines that are whole rows.
    """
    tabbed = [line for line in head if "\t" in line]
    plain = [line for line in tabbed if '"' not in line] or tabbed[:1] or [""]
    tabs = mode(line.count("\t") for line in plain)
    width = mode(extent(_split(line, "\t")) for line in plain)
    ahead: deque[str] = deque()

    def following(taken: list[str]) -> Iterator[str]:
        yield taken[0]
        while line := ahead.popleft() if ahead else next(lines, ""):
            taken.append(line)
            yield line

    while line := ahead.popleft() if ahead else next(lines, ""):
        cells, taken = _split(line, "\t"), [line]
        if line.startswith('"') or '\t"' in line:
            quoted = []
            with suppress(csv.Error):
                quoted = next(csv.reader(following(taken), delimiter="\t", strict=True))
            spanned = [_split(part, "\t") for part in taken if part.strip()]
            swallows = len(taken) > 1 and all(len(row) > tabs > 0 for row in spanned)
            if quoted and not swallows and (len(quoted) > tabs or len(cells) <= tabs):
                cells = quoted
            elif quoted and any(extent(row) != width for row in spanned):
                raise source.error(
                    "a quote may open a cell or be part of the text. Pass --quotes or --no-quotes.",
                    at,
                )
            else:
                if quoted:
                    source.note("a quote is kept as text; --quotes makes it open a cell.", at)
                ahead.extendleft(reversed(taken[1:]))
                del taken[1:]
        yield at, cells
        at += len(taken)
