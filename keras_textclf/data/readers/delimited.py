"""CSV and TSV: finding the delimiter, and splitting lines into cells."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from statistics import mode

from keras_textclf.data.limits import MAX_CELL
from keras_textclf.data.readers.escapes import Escapes
from keras_textclf.data.readers.grid import HEADER_WITHIN, extent, grid_table
from keras_textclf.data.readers.names import HeaderNames
from keras_textclf.data.readers.source import Source, flags, peek
from keras_textclf.data.readers.table import Row, Table
from keras_textclf.data.writers import is_own_header, unguard

DELIMITERS = "\t;,|"
_LONG_DELIMITERS = ("_!_", " ||| ", "|||")
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_MARK = re.compile(r"_[^\w\s]+_|[:@#$%^&*~=+<>\x01，；｜]+|-{2,}")
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


def read_delimited(source: Source, lines: Iterator[str], likely: str) -> Table:
    """`likely` is the delimiter that the file's name suggests, which settles a tie."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    head, lines = peek(lines, len)
    declared = _SEP_LINE.fullmatch(head[0]) if head else None
    if declared:
        lines, head = islice(lines, 1, None), head[1:]
    start = 2 if declared else 1
    delimiter = given_delimiter(source) or (declared and declared[1])
    delimiter = delimiter or _find_delimiter(source, head, likely)
    quotes = source.options.get("quotes")
    quoted = quotes is not False and len(delimiter) == 1 and delimiter not in '"\r\n'
    escapes = Escapes(head, delimiter, quoted)
    lines = escapes.hide(lines)
    rows: Iterator[Row]
    if not quoted:
        rows = ((at, _split(line, delimiter)) for at, line in enumerate(lines, start))
    elif delimiter == "\t" and not quotes:
        rows = _tabbed(source, lines, start, head)
    else:
        filled, typed = [line for line in head if line.strip()] or [""], delimiter + " "
        spaced = filled[0].count(delimiter) == filled[0].count(typed)
        spaced = spaced and all(typed in line for line in filled)
        rows = _quoted(source, lines, start, delimiter, spaced)
    table = grid_table(source, escapes.restore(rows), delimiter)
    return _unguarded(table) if is_own_header(table.columns) else table


def _unguarded(table: Table) -> Table:
    """Our own output, without the apostrophes that keep a spreadsheet from running its cells."""
    rows = ((at, [cell and unguard(cell) for cell in cells]) for at, cells in table.rows)
    return replace(table, columns=list(map(unguard, table.columns)), rows=rows)


def given_delimiter(source: Source) -> str | None:
    given = source.options.get("delimiter")
    return _SPELLED.get(given or "", given)


def certain_delimiters(source: Source, head: list[str]) -> list[str]:
    """The delimiters that give a usual header, or that are in every line and never in a text."""
    for mark in _LONG_DELIMITERS:
        if any(map(str.strip, head)) and all(mark in line for line in head if line.strip()):
            return [mark]
    return [mark for mark in DELIMITERS if _gives_header(source, head, mark)]


def _gives_header(source: Source, head: list[str], delimiter: str) -> bool:
    top = sample_rows([line[:2000] for line in head[:HEADER_WITHIN]], delimiter)
    return 2 in map(HeaderNames(source.options).score, top)


def gives_labels(head: list[str], delimiter: str) -> bool:
    """Whether a delimiter gives a column whose values repeat."""
    rows = sample_rows(head, delimiter)
    split = [cells for cells in rows if len(cells) > 1]
    if len(split) <= 0.8 * len(rows):
        return False
    columns = [*zip(*split, strict=False), [cells[-1] for cells in split]]
    filled = ([cell for cell in column if any(map(str.isalnum, cell))] for column in columns)
    return any(len(set(cells)) < 0.7 * len(cells) > len(split) / 2 for cells in filled)


def refuse_other_delimiter(source: Source, head: list[str]) -> None:
    """Stop where a mark that we do not look for, such as "::", parts labels from texts."""
    lines = [line for line in head if line.strip()][:200]
    if not lines or _SEP_LINE.fullmatch(lines[0]):
        return
    for mark, _ in Counter(_MARK.findall(lines[0][:2000])).most_common(5):
        is_everywhere = all(mark in line for line in lines)
        if _gives_header(source, lines, mark) or (is_everywhere and gives_labels(lines, mark)):
            advice = f"{mark!r} seems to part the cells. If so, pass {flags(delimiter=mark)}."
            if all(mark in line.split()[0] for line in lines):
                advice += " If the whole first word is the label, pass --format label-text."
            raise source.ask(advice, delimiter=mark)


def sample_rows(head: list[str], delimiter: str) -> list[list[str]]:
    """Roughly the rows that a delimiter would give, for judging it."""
    rows = []
    head = [line if len(line) < 20_000 else line[:10_000] + line[-10_000:] for line in head]
    head = [line.rstrip("\r\n").replace("\r", " ") + "\n" for line in head]
    if len(delimiter) > 1:
        return [_split(line, delimiter) for line in head if line.strip()]
    with suppress(csv.Error):
        for cells in csv.reader(head, delimiter=delimiter):
            if extent(cells):
                rows.append(cells)
    return rows


def _find_delimiter(source: Source, head: list[str], likely: str) -> str:
    if len(certain := certain_delimiters(source, head)) == 1:
        return certain[0]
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
        advice = "If quotes are ordinary characters in this file, pass --no-quotes."
        raise source.ask(f"{cause}. {advice}", at, quotes=False) from error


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
                raise source.ask(
                    "a quote may open a cell or be part of the text. Pass --quotes or --no-quotes.",
                    at,
                    quotes=True,
                )
            else:
                if quoted:
                    source.note("a quote is kept as text; --quotes makes it open a cell.", at)
                ahead.extendleft(reversed(taken[1:]))
                del taken[1:]
        yield at, cells
        at += len(taken)
