"""Finding the table in the cells of a CSV file or a sheet: its header, its width and its rows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import dropwhile
from statistics import mode

from keras_textclf.data.limits import MAX_COLUMNS
from keras_textclf.data.readers.names import HeaderNames, fold
from keras_textclf.data.readers.source import Source, peek, show_all
from keras_textclf.data.readers.table import NUMBER, Row, Table, row_size, unique_names
from keras_textclf.data.writers import is_own_header

HEADER_WITHIN = 30  # rows from the top


def extent(cells: list[str]) -> int:
    """The number of cells up to the last one that holds something."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def grid_table(source: Source, rows: Iterable[Row], delimiter: str = "") -> Table:
    """The table in rows of strings. With no delimiter, cells cannot have shifted."""
    head, rows = peek(dropwhile(lambda row: not extent(row[1]), rows), row_size)
    for at, cells in head:
        if len(cells) > MAX_COLUMNS:
            raise source.error(f"more than the limit of {MAX_COLUMNS:,} columns.", at)
    head = [row for row in head if extent(row[1])]
    if not head:
        return Table([], rows)
    found = _find_header(source, [cells for _, cells in head], head[0][0])
    header_at, header = (0, []) if found is None else head[found]
    body = [cells for at, cells in head if at > header_at] or [header]
    above = head[: found or 0]
    misplaced = _data_above(above, body, header)
    for at, _ in above:
        fate = "read as a row, though" if at in misplaced else "skipped, being"
        source.note(f"{fate} above the header.", at)

    usual = mode(map(extent, body))
    if not delimiter:
        width = max(map(extent, [header, *body]))
    elif header:
        width = max(extent(header), min(usual, len(header)))
    else:
        # Rows of many lengths have delimiters in their texts, and the shortest show the width.
        lengths = [len(cells) for cells in body if len(cells) > 1] or [usual]
        ragged = lengths.count(mode(lengths)) < 0.8 * len(lengths)
        width = min(usual, *lengths) if ragged else usual
    # An empty cell too many is padding, unless it may be the last column's, pushed to the right.
    padded = max(len(header), mode(map(len, body)))
    if all(extent(cells[:width]) == width for cells in body):
        padded = MAX_COLUMNS

    last_name = header[-1] if header and width > 1 else None

    def fitted() -> Iterator[Row]:
        for row in rows:
            at, cells = row
            if at <= header_at and at not in misplaced:
                continue
            if not (cells and cells[0].strip()) and not extent(cells):
                if width == 1 and cells == [""]:
                    yield row  # an empty text, which a blank line is not
                continue
            if cells[-1] == last_name and [cells[0].strip('\ufeff"'), *cells[1:]] == header:
                source.note("skipped, being a repeat of the header.", at)
                continue
            if len(cells) < width:
                source.note("fewer cells than there are columns; the last are left empty.", at)
                cells += [None] * (width - len(cells))
            elif width < len(cells) <= padded:
                del cells[max(width, extent(cells)) :]
            yield row

    names = (header + [""] * width)[:width]
    for name, count in Counter(name.strip() for name in names).items():
        if name and count > 1:
            source.note(f"{count} columns are named {name!r}; the later ones got a number.")
    return Table(unique_names(names), fitted(), named=bool(header), delimiter=delimiter)


def _data_above(above: list[Row], body: list[list[str]], header: list[str]) -> set[int]:
    """The positions of rows above the header that are no title: they fill the table's columns,
    and one of them has a value that another row has too, as labels do."""
    widths = {extent(header), *map(extent, body)} - {1}
    fitting = {at: cells for at, cells in above if extent(cells) in widths and cells != header}
    if not fitting:
        return set()
    seen = Counter(cell for row in [*body, *fitting.values()] for cell in enumerate(map(fold, row)))
    cells = (cell for row in fitting.values() for cell in enumerate(map(fold, row)))
    return set(fitting) if any(cell[1] and seen[cell] > 1 for cell in cells) else set()


def _find_header(source: Source, rows: list[list[str]], first_at: int) -> int | None:
    """The index of the header among the first rows that are not blank, or None."""
    wanted = source.options.get("header")
    if wanted is False:
        return None
    top = rows[:HEADER_WITHIN]
    scores = list(map(HeaderNames(source.options).score, top))
    if is_own_header(top[0]):
        return 0
    if 2 in scores:
        return scores.index(2)
    # Less certain, so only narrower rows, such as a title, may be passed over.
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    usual = mode(filled[1:] or filled)
    start = next((i for i in range(len(top)) if filled[i] >= usual or scores[i]), 0)
    if start + 1 < len(top) and filled[start] == 1 < filled[start + 1] and scores[start + 1]:
        start += 1
    if wanted:
        return start

    first = rows[start]
    columns = [
        (fold(name), Counter(fold(row[i][:200]) for row in rows[start + 1 :] if i < len(row)))
        for i, name in enumerate(first)
        if name.strip()
    ]
    if len(columns) == 1:
        return start if scores[start] else None
    if any(name in below for name, below in columns):
        return None
    if scores[start]:
        return start
    if not all(_could_be_name(name) for name, _ in columns):
        return None
    # One-word cells above a column of numbers, or of values that all recur, are names.
    for _, below in columns if all(name.isidentifier() for name, _ in columns) else ():
        numeric = len(below) > 1 and all(map(NUMBER.fullmatch, below))
        if numeric or min(below.values(), default=0) >= 5:
            source.note(f"{show_all(first)} is taken as the header; --no-header makes it a row.")
            return start
    raise source.ask(
        f"cannot tell whether {show_all(first)} is a header or a row. "
        "Pass --header or --no-header.",
        first_at + start,
        header=True,
    )


def _could_be_name(cell: str) -> bool:
    sentence = len(cell) > 40 or len(cell.split()) > 3 or re.search(r"[!?,。]|\.$", cell)
    return not sentence and not NUMBER.fullmatch(cell)
