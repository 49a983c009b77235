"""Checking the texts and labels that users pass, and reading them a chunk at a time."""

import itertools
import numbers
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from keras_textclf.data.dataset import Dataset, read_dataset, read_records, warn_of
from keras_textclf.data.measurements import measurement_problem
from keras_textclf.data.readers.frames import is_frame, read_frame
from keras_textclf.data.readers.names import TEXT_NAMES, name_key
from keras_textclf.data.readers.source import Source, show_all
from keras_textclf.errors import InputError

#: Characters in a chunk: few enough for the tokenizer's arrays to stay in the processor's cache.
CHUNK_SIZE = 200_000
_STREAM_ROWS = 20_000


def as_list(values: Any, argument: str) -> Any:
    """A list or array of the rows of `values`, by position.

    A frame of one column gives that column. A frame of named 0/1 columns gives the names that are
    set in each row: a list of them, or the name alone if every row has exactly one.
    """
    if is_frame(values) and not isinstance(values, list | tuple):
        return _frame_rows(values, argument)
    if isinstance(values, str | bytes | Mapping | set) or not isinstance(values, Iterable):
        raise InputError(
            f"{argument} must be a list, array or Series, not {type(values).__name__}."
        )
    if hasattr(values, "__array__"):
        array = np.asarray(values)
        if array.dtype.kind in "biuf":
            return array
        return (array[:, 0] if array.shape[1:] == (1,) else array).tolist()
    return values if isinstance(values, list) else list(values)


def _frame_rows(frame: Any, argument: str) -> Any:
    table = read_frame(Source(frame, {}))
    rows = [cells for _, cells in table.rows]
    if len(table.columns) == 1:
        return [cell for (cell,) in rows]
    if not all(isinstance(cell, numbers.Real | None) for cells in rows for cell in cells):
        if TEXT_NAMES.keys().isdisjoint(map(name_key, table.columns)):
            return [[cell for cell in cells if cell is not None] for cells in rows]
        raise InputError(f"{argument} has the columns {show_all(table.columns)}; give one of them.")
    matrix: np.ndarray = np.array([[cell or 0 for cell in cells] for cells in rows])
    if not (table.named and np.isin(matrix, (0, 1)).all()):
        return matrix
    named = [list(itertools.compress(table.columns, cells)) for cells in rows]
    return [name for (name,) in named] if all(len(row) == 1 for row in named) else named


def _text(value: Any, where: str, ids: bool) -> Any:
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise InputError(f"{where} holds bytes that are not UTF-8.") from None
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple | np.ndarray):
        if ids or not any(isinstance(token, numbers.Number) for token in value):
            return value if ids else " ".join(_text(token, where, ids) for token in value)
        raise InputError(f"{where} holds numbers. To feed ids, build the model with vocab_size=.")
    raise InputError(f"{where} is {value!r}; a text is a string or a list of tokens.")


def as_texts(
    texts: Any,
    argument: str = "texts",
    ids: bool = False,
    first_row: int = 0,
    columns: Sequence[str] = (),
) -> Any:
    """A list of strings, or of lists of ids. A bare string is one text; a data set gives its own.

    A frame gives its text by the column rules of files, or from a model's `columns` if it has them.
    """
    if is_frame(texts) and not ids:
        records = read_records(texts, preferred_columns=columns)
        found = [record.text for record in records]
        warn_of(argument, records.notes)
        return found
    if is_frame(texts):
        texts = np.asarray(texts)
    texts = getattr(texts, "texts", texts)  # A data set's rows would pass for lists of tokens.
    texts = [texts] if isinstance(texts, str | bytes) else as_list(texts, argument)
    if set(map(type, texts)) <= {str}:
        return list(texts)
    return [_text(text, f"{argument}[{row}]", ids) for row, text in enumerate(texts, first_row)]


def chunk_slices(texts: Sequence[Any], size: int = CHUNK_SIZE) -> list[slice]:
    """Runs of rows that hold about `size` characters each."""
    totals = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1) // size
    bounds = [0, *(np.flatnonzero(np.diff(totals)) + 1).tolist(), len(texts)]
    return [slice(start, end) for start, end in itertools.pairwise(bounds) if end > start]


def in_chunks(texts: Sequence[Any], size: int = CHUNK_SIZE) -> Iterator[Any]:
    return (texts[rows] for rows in chunk_slices(texts, size))


class Examples:
    """Labelled texts: two sequences, a frame, or a source of (text, label) that can be read again.

    Where a frame has a model's `columns`, they make up the text.
    """

    def __init__(
        self, texts: Any, labels: Any = None, ids: bool = False, columns: Sequence[str] = ()
    ) -> None:
        self.ids = ids
        if labels is None and is_frame(texts):
            texts = read_dataset(texts, preferred_columns=columns)
        self.source = texts if labels is None else None
        if labels is None and isinstance(texts, Dataset) and not texts.stream:
            texts, labels = texts.texts, texts.labels
        self.streamed = labels is None
        if labels is not None:
            if not (is_frame(texts) or isinstance(texts, Dataset)):
                texts = as_list(texts, "texts")
            self._texts = as_texts(texts, ids=ids, columns=columns)
            self._labels = as_list(labels, "labels")
            if len(self._texts) != len(self._labels):
                raise InputError(
                    f"texts has {len(self._texts)} rows and labels has {len(self._labels)}."
                )
        elif isinstance(texts, str) or not isinstance(texts, Iterable):
            raise InputError("Give texts and labels, or one data set of (text, label) pairs.")
        elif isinstance(texts, Iterator):
            raise InputError("texts can be read only once; give a list or a re-iterable data set.")

    def blocks(self) -> Iterator[tuple[list[Any], Any]]:
        """The texts and labels, as many rows at a time as may be held in memory."""
        empty = True
        for texts, labels in self._read():
            if len(texts):
                empty = False
                yield texts, labels
        if empty:
            raise InputError("texts is empty.")

    def refuse_measurements(self) -> None:
        """Stop before training on labels that are no classes. Evaluating needs no such check."""
        counts: Counter[Any] = Counter()
        if isinstance(self.source, Dataset):
            counts.update(self.source.label_counts)
        else:
            for _, labels in self.blocks():
                if isinstance(labels, np.ndarray):
                    labels = labels.ravel().tolist() if labels.size == len(labels) else ()
                counts.update(label for label in labels if isinstance(label, str | numbers.Real))
        if problem := measurement_problem(counts):
            raise InputError(problem)

    def label_chunks(self) -> Iterable[Any]:
        """Runs of rows' labels that hold every label. A data set need not be read again."""
        if isinstance(data := self.source, Dataset):
            return [[[label] if data.multi_label else label for label in data.label_counts]]
        return (labels for _, labels in self.blocks())

    def text_chunks(self) -> Iterator[list[Any]]:
        return (chunk for texts, _ in self.blocks() for chunk in in_chunks(texts))

    def in_memory(self) -> tuple[list[Any], list[Any]]:
        texts, labels = zip(*self.blocks(), strict=True)
        return list(itertools.chain(*texts)), list(itertools.chain(*labels))

    def _read(self) -> Iterator[tuple[list[Any], Any]]:
        if not self.streamed:
            yield self._texts, self._labels
            return
        pairs, row = self._pairs(), 0
        while True:
            texts, labels, size = [], [], 0
            for pair in itertools.islice(pairs, _STREAM_ROWS):
                if not isinstance(pair, tuple | list) or len(pair) != 2:
                    raise InputError(f"labels is missing, and texts[{row}] is no (text, label).")
                texts.append(pair[0])
                labels.append(pair[1])
                size += len(pair[0]) if isinstance(pair[0], str) else 0
                if size > 20 * CHUNK_SIZE:
                    break
            if not texts:
                return
            yield as_texts(texts, ids=self.ids, first_row=row), labels
            row += len(texts)

    def _pairs(self) -> Iterator[Any]:
        source: Any = self.source
        if not hasattr(source, "as_numpy_iterator"):
            return iter(source)
        spec = source.element_spec  # A tf.data.Dataset, batched or not.
        if isinstance(spec, tuple) and (spec[0].shape.rank or 0) > self.ids:
            source = source.unbatch() if spec[1].shape.rank else source
        return (_decoded(row) for row in source.as_numpy_iterator())


def _decoded(value: Any) -> Any:
    if isinstance(value, tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        return [_decoded(part) for part in value]
    return _text(value, "A row of the data set", False) if isinstance(value, bytes) else value
