"""Parquet files and workbooks. Their libraries load only when one is read."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from keras_textclf.data.limits import MAX_UNPACKED
from keras_textclf.data.readers.frames import BATCH_ROWS, arrow_table
from keras_textclf.data.readers.grid import HEADER_WITHIN, grid_table
from keras_textclf.data.readers.names import HeaderNames
from keras_textclf.data.readers.source import COMPRESSED, Source, show_all
from keras_textclf.data.readers.table import Row, Table, as_text

_TOO_LARGE = f"unpacks to more than the limit of {MAX_UNPACKED:,} bytes."


def _seekable(source: Source) -> str | io.BytesIO:
    """The file's path, or its bytes where it is compressed or a pipe."""
    if source.path.is_file() and source.path.suffix.lower() not in COMPRESSED:
        return str(source.path)
    content = io.BytesIO()
    with source.binary() as stream:
        while chunk := stream.read(1 << 20):
            if content.write(chunk) and content.tell() > MAX_UNPACKED:
                raise source.error(f"{_TOO_LARGE} Decompress it first.")
    content.seek(0)
    return content


def read_parquet(source: Source) -> Table:
    import pyarrow
    from pyarrow import parquet

    source.unit = "row"

    @contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowException, OSError) as error:
            reason = " ".join(str(error).split())
            raise source.error(f"cannot be read as Parquet: {reason}") from error

    def batches() -> Iterator[Any]:
        with file:
            for group in range(file.num_row_groups):
                yield from file.iter_batches(BATCH_ROWS, [group], use_threads=False)

    def rows() -> Iterator[Row]:
        with reading():
            yield from table.rows

    with reading():
        file = parquet.ParquetFile(_seekable(source), buffer_size=1 << 20)
        table = arrow_table(batches(), file.schema_arrow)
    return Table(table.columns or file.schema_arrow.names, rows())


def read_workbook(source: Source) -> Table:
    """The sheet that was asked for, or else the first that best resembles a data set."""
    import python_calamine as calamine

    source.unit = "row"
    file = _seekable(source)
    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                if sum(item.file_size for item in archive.infolist()) > MAX_UNPACKED:
                    raise source.error(f"{_TOO_LARGE} Save it as CSV.")
        if not isinstance(file, str):
            file.seek(0)
        with calamine.load_workbook(file) as book:
            wanted = source.options.get("sheet")
            if wanted and wanted not in book.sheet_names:
                raise source.error(f"--sheet must be one of {show_all(book.sheet_names)}.")
            visible = calamine.SheetVisibleEnum.Visible
            shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=False)
                for name in ([wanted] if wanted else shown)
            ]
    except (calamine.CalamineError, zipfile.BadZipFile, OSError) as error:
        raise source.error(f"cannot be read as a workbook: {error}.") from error

    sheets = [sheet for sheet in sheets if sheet.start is not None]
    if not sheets:
        return Table([], iter(()))
    names = HeaderNames(source.options)
    chosen = max(
        sheets,
        key=lambda sheet: max(names.score(row) for _, row in islice(_rows(sheet), HEADER_WITHIN)),
    )
    if others := [sheet.name for sheet in sheets if sheet is not chosen]:
        source.note(f"Read sheet {chosen.name!r}, not {show_all(others)}; --sheet chooses.")
    return grid_table(source, _rows(chosen))


def _rows(sheet: Any) -> Iterator[Row]:
    for at, cells in enumerate(sheet.iter_rows(), 1):
        yield at, [as_text(cell) for cell in cells]
