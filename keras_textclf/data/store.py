"""Featurized rows, in memory or, past a size, in a temporary file."""

import io
import tempfile
import threading
import weakref

import numpy as np

from keras_textclf.text.ragged import Ragged


class RowStore:
    """Append every row, `close`, then `take` any of them."""

    def __init__(self, memory_limit: float = np.inf) -> None:
        self._memory_limit = memory_limit
        self._parts: list[np.ndarray] = []
        self._lengths: list[np.ndarray] = []
        self._bytes = 0
        self._file: io.BufferedRandom | None = None
        self._lock = threading.Lock()

    def append(self, rows: Ragged) -> None:
        self._parts.append(rows.values)
        self._lengths.append(rows.lengths.astype(np.int32))
        self._values = rows.values[:0].copy()
        self._bytes += rows.values.nbytes
        if self._bytes > self._memory_limit:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.writelines(part.tobytes() for part in self._parts)
            self._parts = []

    def close(self, order: np.ndarray | None = None) -> None:
        """`order` gives the rows' numbers, if they were not appended in order."""
        self.lengths = np.concatenate(self._lengths)
        self._starts = np.cumsum(self.lengths + 1) - self.lengths - 1
        if order is not None:
            places = np.argsort(order)
            self.lengths, self._starts = self.lengths[places], self._starts[places]
        self._values = np.concatenate([self._values, *self._parts])
        self._parts, self._lengths = [], []
        if self._file is not None:
            self._file.flush()

    def take(self, rows: np.ndarray) -> Ragged:
        starts, lengths = self._starts[rows], self.lengths[rows]
        if self._file is None:
            return Ragged(self._values, starts, lengths)
        shape = self._values.shape[1:]
        size = self._values.itemsize * int(np.prod(shape))
        parts = []
        with self._lock:  # Past the buffer, which would fill itself with kilobytes for each row.
            for start, length in zip(starts.tolist(), lengths.tolist(), strict=True):
                self._file.raw.seek(start * size)
                parts.append(self._file.raw.read((length + 1) * size))
        values = np.frombuffer(b"".join(parts), self._values.dtype).reshape(-1, *shape)
        return Ragged(values, np.cumsum(lengths + 1) - lengths - 1, lengths)
