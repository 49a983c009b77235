"""Opening the models and data files that commands are given."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras_textclf as ktc
from keras_textclf.cli.console import say
from keras_textclf.data.dataset import Dataset, Records, read_records
from keras_textclf.data.joined import Joined
from keras_textclf.data.readers.options import ReadOptions
from keras_textclf.data.readers.source import COMPRESSED
from keras_textclf.data.writers import LABEL_JOINER

#: A file of more bytes than this is read again for each pass, instead of being held in memory.
STREAM_FROM = 64 << 20
_COMPRESSION_RATIO = 4


def open_model(path: str) -> Any:
    """A `.keras` file, a SavedModel or a `.tflite` file."""
    return (ktc.load_model if Path(path).suffix == ".keras" else ktc.load_export)(path)


def is_large(path: str) -> bool:
    file = Path(path).expanduser()
    packed = file.suffix.lower() in (*COMPRESSED, ".parquet", ".pq")
    return file.is_file() and file.stat().st_size * _COMPRESSION_RATIO**packed > STREAM_FROM


def _columns_of(like: Any) -> dict[str, Any]:
    """The reader's options that make up a text as this model or dataset did."""
    if like is None:
        return {}
    return {"preferred_columns": like.text_columns, "text_joiner": like.text_joiner}


def open_dataset(path: str, reading: Any, like: Any = None, stream: bool = False) -> Dataset:
    """Unlike `read_dataset`, this raises no warnings: the summary holds the same notes."""
    options: Any = _columns_of(like) | reading
    return Dataset(path, options, stream=stream)


def read_labelled(path: str, reading: Any, like: Any = None, stream: bool = False) -> Dataset:
    """A dataset, whose summary has been printed."""
    data = open_dataset(path, reading, like, stream)
    say(data.summary(most=5))
    return data


def read_several(paths: Sequence[str], reading: Any, like: Any = None) -> Dataset:
    """As one data set. The flags that describe a file's layout are for the first file alone."""
    first = read_labelled(paths[0], reading, like, is_large(paths[0]))
    rest = {name: reading[name] for name in ("skip_incomplete", "keep_label") if name in reading}
    if first.multi_label:
        rest["label_separator"] = LABEL_JOINER
    others = [read_labelled(path, rest, first, is_large(path)) for path in paths[1:]]
    return Joined([first, *others]) if others else first


def layout_of(reading: Any) -> dict[str, Any]:
    """Those of the reader's options that are not about labels."""
    return {name: value for name, value in reading.items() if name in ReadOptions.__annotations__}


def open_records(path: str, reading: Any, like: Any) -> Records:
    return read_records(path, **_columns_of(like), **reading)


def say_notes(records: Records) -> None:
    for note in records.notes:
        say(f"Note: {note}")


def read_unlabeled(path: str, reading: Any, like: Any) -> list[str]:
    records = open_records(path, reading, like)
    texts = [record.text for record in records]
    say(f"{path}: {len(texts):,} unlabelled texts, from {' + '.join(records.text_columns)}")
    say_notes(records)
    return texts


def read_more_texts(path: str | None, reading: Any, like: Any) -> list[str] | None:
    """From an optional file, whose layout need not be the labelled file's."""
    return read_unlabeled(path, {"encoding": reading.get("encoding")}, like) if path else None
