"""The array operations that the tokenizer is written in, here on NumPy.

The exports run the same tokenizer on a TensorFlow twin of this class, so it holds only what
TFLite's builtin ops can do. Integer overflow wraps, as it does in all three runtimes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

Array = Any


class ArrayOps:
    where: Any = staticmethod(np.where)
    minimum: Any = staticmethod(np.minimum)
    maximum: Any = staticmethod(np.maximum)
    reshape: Any = staticmethod(np.reshape)
    concat: Any = staticmethod(np.concatenate)
    stack: Any = staticmethod(np.stack)
    arange: Any = staticmethod(np.arange)
    size: Any = staticmethod(len)

    def take(self, values: Array, index: Array) -> Array:
        return values.take(index, axis=0)

    def look_up(self, table: np.ndarray, codes: Array) -> Array:
        """`take` from a table of all code points, which is mostly long runs of one value."""
        return table.take(codes)

    def index(self, values: Array) -> Array:
        """As integers that can count and index."""
        return values.astype(np.intp, copy=False)

    def int32(self, values: Array) -> Array:
        return values.astype(np.int32, copy=False)

    def long(self, values: Array) -> Array:
        return values.astype(np.int64, copy=False)

    def mod(self, values: Array, divisor: int) -> Array:
        return values - values // divisor * divisor  # NumPy's % takes four times as long.

    def cumsum(self, values: Array, axis: int = 0) -> Array:
        return np.cumsum(values, axis=axis)

    def max(self, values: Array, axis: int) -> Array:
        return values.max(axis=axis, initial=0)

    def nonzero(self, mask: Array) -> Array:
        return np.flatnonzero(mask)

    def compress(self, mask: Array, *arrays: Array) -> Sequence[Array]:
        return arrays if mask.all() else [array[mask] for array in arrays]

    def mark(self, index: Array, size: Array) -> Array:
        """`size` booleans that are true at `index`."""
        mask = np.zeros(size, bool)
        mask[index] = True
        return mask

    def shift(self, values: Array) -> Array:
        """Each entry's predecessor, and zero for the first."""
        return np.concatenate([np.zeros(1, values.dtype), values[:-1]])

    def runs(self, first: Array) -> tuple[Array, Array]:
        """Where each run starts, and each entry's offset in its run. `first[0]` is true."""
        starts = np.flatnonzero(first)
        return starts, np.arange(len(first)) - np.repeat(starts, np.diff(starts, append=len(first)))


NUMPY = ArrayOps()


def code_points(texts: Sequence[str]) -> np.ndarray:
    """All texts as one array of code points, with a zero after each text and nowhere else."""
    joined = "\0".join(texts)
    if joined.count("\0") >= len(texts):
        joined = "\0".join(text.replace("\0", "") for text in texts)
    return np.frombuffer((joined + "\0").encode("utf-32-le", "surrogatepass"), np.int32)
