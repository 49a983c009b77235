"""Tables in memory: pandas, Polars, Arrow, Hugging Face data sets, and lists of dicts.

Each is known by what it can do, so that none of those libraries is imported for it.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from keras_textclf.data.readers.json_files import document_table
from keras_textclf.data.readers.source import Source, show_all
from keras_textclf.data.readers.table import Table, unique_names

BATCH_ROWS = 1024


def is_frame(data: Any) -> bool:
    """Whether `data` has named columns, which a Series, an array or a list of texts has not."""
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], Mapping)
    return hasattr(type(data), "columns") or hasattr(type(data), "column_names")


def read_frame(source: Source) -> Table:
    source.unit = "row"
    frame = source.data
    if isinstance(frame, Mapping) and any(hasattr(part, "features") for part in frame.values()):
        raise source.error(f"it holds the splits {show_all(frame)}. Pass one of them.")
    if isinstance(frame, list | tuple | Mapping):
        return document_table(source, _plain(frame))
    if hasattr(type(frame), "iloc") and is_frame(frame):
        return _read_pandas(frame)
    if hasattr(type(frame), "with_format"):  # A Hugging Face data set, streamed or not.
        batches = frame.with_format("arrow").iter(BATCH_ROWS)
        return arrow_table(batches, frame.features and frame.features.arrow_schema)
    if not (is_frame(frame) and hasattr(frame, "__arrow_c_stream__")):
        raise source.error("expected a path, a DataFrame, an Arrow table or a list of dicts.")
    import pyarrow

    table = pyarrow.table(frame)
    return arrow_table(table.to_batches(BATCH_ROWS), table.schema)


def arrow_table(batches: Iterable[Any], schema: Any) -> Table:
    """Rows of Arrow batches, with the names of a `ClassLabel` in place of its numbers."""
    columns: list[str] = []
    class_names = _class_names(schema)

    def rows() -> Iterator[list[Any]]:
        for batch in batches:
            columns[:] = columns or unique_names(batch.column_names)
            cells = []
            for name, item in zip(batch.column_names, batch.columns, strict=True):
                values = (item.cast("string") if item.type == "binary" else item).to_pylist()
                cells.append(_named(values, class_names[name]) if name in class_names else values)
            yield from map(list, zip(*cells, strict=True))

    return Table(columns, enumerate(rows(), 1))


def _class_names(schema: Any) -> dict[str, dict[int, str]]:
    """By column, as the `datasets` library records them in a schema and in its Parquet files."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        found = {}
        for column, feature in features.items():
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if feature.get("_type") == "ClassLabel":
                # -1 is how a test split hides its labels.
                found[column] = {-1: "", **dict(enumerate(feature["names"]))}
    except (AttributeError, LookupError, TypeError, ValueError):
        return {}
    return found


def _named(value: Any, names: dict[int, str]) -> Any:
    if isinstance(value, list):
        return [_named(item, names) for item in value]
    return names.get(value, value)


def _read_pandas(frame: Any) -> Table:
    """Not through Arrow, which refuses a column that mixes numbers and strings."""
    named = not all(isinstance(name, int) for name in frame.columns)
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)

    def rows() -> Iterator[list[Any]]:
        for start in range(0, len(frame), BATCH_ROWS):
            part = frame.iloc[start : start + BATCH_ROWS].astype(object)
            yield from _plain(part.where(part.notna(), None).to_numpy().tolist())

    return Table(unique_names(map(str, frame.columns)), enumerate(rows(), 1), named=named)


def _plain(value: Any) -> Any:
    """`value` in the types that JSON gives."""
    if type(value) in (str, int, type(None)):
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
