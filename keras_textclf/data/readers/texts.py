"""The text of each row, and rows whose text spilled into extra cells."""

from collections.abc import Iterator
from typing import Any

from keras_textclf.data.limits import MAX_CELL
from keras_textclf.data.readers.source import Source
from keras_textclf.data.readers.table import Table, as_text, is_nested


def text_joiner(source: Source) -> str:
    joiner = source.options.get("text_joiner")
    return " " if joiner is None else joiner


def rows_with_text(
    source: Source, table: Table, text_columns: list[int]
) -> Iterator[tuple[int, str | None, list[Any]]]:
    """Position, text and cells. The text is None where none of its cells is there."""
    first, single = text_columns[0], len(text_columns) == 1
    width, joiner = len(table.columns), text_joiner(source)
    # In a headerless pair of columns, the labels seen so far show where a text ends.
    labels = set(table.values(1 - first)) if width == 2 and not table.named else set()
    for at, cells in table.rows:
        if table.delimiter and len(cells) > width:
            _mend(source, table, at, cells, text_columns[-1], labels)
        text = cells[first]
        if not single or type(text) is not str:
            parts = [cells[i] for i in text_columns if cells[i] is not None]
            if any(map(is_nested, parts)):
                raise source.error("the text is an object, or a list of objects.", at)
            text = joiner.join(filter(None, map(as_text, parts))) if parts else None
        if text and len(text) > MAX_CELL:
            raise source.error(f"the text is past the limit of {MAX_CELL:,} characters.", at)
        yield at, text, cells


def _mend(
    source: Source, table: Table, at: int, cells: list[str], text: int, labels: set[str]
) -> None:
    """Bring a row with too many cells down to the table's width, or refuse it."""
    width, choice = len(table.columns), source.options.get("extra_cells")
    if choice == "ignore":
        source.note("cells past the last column are ignored.", at)
        del cells[width:]
        return
    outer, inner = (cells[-1], cells[-2]) if text == 0 else cells[:2]
    evident = width == 1 or (outer.strip() in labels and inner.strip() not in labels)
    if not (choice or evident):
        raise source.ask(
            f"{len(cells)} cells, but {width} columns. If a text holds an unquoted "
            f"{table.delimiter!r}, pass --extra-cells text; to leave the last cells out, "
            "--extra-cells ignore.",
            at,
            extra_cells="text",
        )
    spill = slice(text, text + len(cells) - width + 1)
    cells[spill] = [table.delimiter.join(cells[spill])]
    source.note(f"an unquoted {table.delimiter!r} is kept as part of the text.", at)
