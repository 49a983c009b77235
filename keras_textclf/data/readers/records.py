"""Rows to predict on: no labels needed, every cell kept, one pass in constant memory."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Unpack

from keras_textclf.data.readers.columns import choose_text
from keras_textclf.data.readers.formats import open_table
from keras_textclf.data.readers.nested import with_row_per_text
from keras_textclf.data.readers.options import ReadOptions, check_options
from keras_textclf.data.readers.source import Source
from keras_textclf.data.readers.texts import rows_with_text


class Record(NamedTuple):
    text: str
    cells: list[Any]  # the whole input row, text columns included, in the order of `columns`


class Records:
    """An iterator of `Record`. `columns` grows if a JSON key first appears far into the file."""

    def __init__(self, source: Source) -> None:
        self._source = source
        table = open_table(source, labelled=False)
        self.columns = table.columns or ["text"]
        chosen = [0] if table.empty else choose_text(source, table, labelled=False)
        table = table if table.empty else with_row_per_text(source, table, chosen, [])
        self.text_columns = [self.columns[index] for index in chosen]
        guessed = not (table.named or source.in_memory or source.options.get("text_column"))
        if guessed and len(self.columns) > 1:
            source.note(
                f"There is no header; the text is column {' + '.join(self.text_columns)} of "
                f"{len(self.columns)}. --format lines makes each whole line a text."
            )
        self._rows = rows_with_text(source, table, chosen)

    def __iter__(self) -> Iterator[Record]:
        return self

    def __next__(self) -> Record:
        at, text, cells = next(self._rows)
        if text is None:
            self._source.note("no text; read as an empty one.", at)
        return Record(text or "", cells)

    @property
    def notes(self) -> list[str]:
        """What the user should be told about the rows read so far."""
        return self._source.notes


def read_records(path: Any, **options: Unpack[ReadOptions]) -> Records:
    """Read texts from a file, a folder, a table in memory or, given "-", standard input.

    Pass a model's text columns as `preferred_columns`: they are used where the file has them.
    """
    check_options(options, ReadOptions)
    return Records(Source(path, options))
