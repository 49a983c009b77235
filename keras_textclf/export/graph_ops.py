"""The tokenizer's array operations as TensorFlow ops, all of which TFLite has built in."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_textclf.text.arrays import Array, Branch, SharingOps, Step

_BLOCK = 64


class GraphOps(SharingOps):
    minimum = staticmethod(tf.minimum)
    maximum = staticmethod(tf.maximum)
    reshape = staticmethod(tf.reshape)
    concat = staticmethod(tf.concat)
    stack = staticmethod(tf.stack)
    arange = staticmethod(tf.range)
    zeros_like = staticmethod(tf.zeros_like)
    mod = staticmethod(tf.math.floormod)

    def __init__(self) -> None:
        super().__init__()
        self._constants: dict[int, tuple[np.ndarray, Any]] = {}
        self._graph = tf.compat.v1.get_default_graph()

    def where(self, mask: Array, chosen: Array, others: Array) -> Array:
        return others if mask is False else tf.where(mask, chosen, others)

    def choose(self, mask: Array, chosen: Array, others: Array) -> Array:
        return (chosen - others) * tf.cast(mask, chosen.dtype) + others

    def clear(self, values: Array, mask: Array) -> Array:
        if mask is not False and len(values.shape) > 1:
            mask = mask[:, None]
        return self.where(mask, tf.zeros([], values.dtype), values)

    def size(self, values: Array) -> Array:
        return tf.shape(values)[0]

    def take(self, values: Array, index: Array) -> Array:
        if isinstance(values, np.ndarray):  # One copy of each array in the file.
            if id(values) not in self._constants:
                with self._graph.as_default():  # Outside any branch, so that all can use it.
                    self._constants[id(values)] = values, tf.constant(values)
            values = self._constants[id(values)][1]
        return tf.gather(values, index)

    def look_up(self, array: np.ndarray, codes: Array) -> Array:
        """As a trie, in which each different value and each different block is stored once."""
        values, numbers = np.unique(array, return_inverse=True)
        return tf.gather(values, self._in_blocks(numbers, codes))

    def _in_blocks(self, numbers: np.ndarray, places: Array) -> Array:
        if len(numbers) <= _BLOCK**2:
            return self.index(tf.gather(numbers.astype(np.int16), places))
        numbers = np.pad(numbers, (0, -len(numbers) % _BLOCK)).astype(np.int16)
        distinct: dict[bytes, int] = {}
        blocks = [
            distinct.setdefault(block.tobytes(), len(distinct))
            for block in numbers.reshape(-1, _BLOCK)
        ]
        block = self._in_blocks(np.array(blocks), places // _BLOCK)
        entries = np.frombuffer(b"".join(distinct), np.int16)
        return self.index(tf.gather(entries, block * _BLOCK + places % _BLOCK))

    def index(self, values: Array) -> Array:
        return tf.cast(values, tf.int32)

    int32 = narrow = index

    def long(self, values: Array) -> Array:
        return tf.cast(values, tf.int64)

    def cumsum(self, values: Array, axis: int = 0) -> Array:
        return tf.cumsum(values, axis=axis)

    def max(self, values: Array, axis: int) -> Array:
        return tf.reduce_max(values, axis=axis)

    def nonzero(self, mask: Array) -> Array:
        return self.index(tf.reshape(tf.where(mask), [-1]))

    def compress(self, mask: Array, *arrays: Array) -> Sequence[Array]:
        kept = tf.reshape(tf.where(mask), [-1])
        return [tf.gather(array, kept) for array in arrays]

    def mark(self, index: Array, size: Array) -> Array:
        return tf.scatter_nd(index[:, None], tf.ones_like(index), [size]) > 0

    def shift(self, values: Array) -> Array:
        return tf.concat([tf.zeros([1], values.dtype), values], axis=0)[:-1]

    def following(self, values: Array) -> Array:
        return tf.concat([values, tf.zeros([1], values.dtype)], axis=0)[1:]

    def totals(self, values: Array) -> Array:
        values = self.index(values) if values.dtype == tf.bool else values
        return tf.cumsum(tf.concat([tf.zeros([1], values.dtype), values], axis=0))

    def put(self, values: Array, index: Array, new: Array) -> Array:
        numbers = tf.range(1, self.size(index) + 1)
        sources = tf.scatter_nd(index[:, None], numbers, [self.size(values)])
        return tf.where(sources > 0, tf.gather(new, tf.maximum(sources - 1, 0)), values)

    def count_below(self, places: Array, limits: Array, size: Array) -> Array:
        return tf.gather(self.totals(self.mark(places, size)), limits)

    def offsets(self, starts: Array, size: Array) -> Array:
        falls = tf.scatter_nd(starts[:, None], self.shift(starts) - starts, [size])
        return tf.cumsum(falls + 1) - 1

    def upper_bound(self, values: Array, limit: int) -> int:
        return limit

    def _identity(self, value: Any) -> Hashable:
        if isinstance(value, np.ndarray):
            return value.tobytes()
        return value.ref() if tf.is_tensor(value) else value

    def while_active(self, step: Step, places: Array, values: Array) -> Array:
        return tf.while_loop(
            lambda places, _: self.size(places) > 0,
            step,
            (places, values),
            shape_invariants=(tf.TensorShape([None]), tf.TensorShape([None])),
        )[1]

    def if_any(self, mask: Array, then: Branch, otherwise: Branch) -> list[Array]:
        return tf.cond(tf.reduce_any(mask), then, otherwise)


class LiteOps(GraphOps):
    """For one text, in few ops: LiteRT plans each of them again whenever the length changes."""

    choose = GraphOps.where

    def spans(self, is_end: Array) -> tuple[Array, Array]:
        return tf.zeros([1], tf.int32), tf.shape(is_end) - 1

    def if_any(self, mask: Array, then: Branch, otherwise: Branch) -> list[Array]:
        is_any = tf.reduce_any(mask)
        return tf.cond(is_any, lambda: self.unplanned(is_any, then, otherwise), otherwise)

    def unplanned[Result](
        self, true: Array, work: Callable[[], Result], never: Callable[[], Result]
    ) -> Result:
        """`work()`, in a branch that costs little when it is not taken.

        LiteRT plans both sides of a branch for each text, up to their first op whose size depends
        on the data. So the work is put behind such an op, in a branch of its own.
        """
        return tf.cond(tf.shape(tf.where(tf.reshape(true, [1])))[0] > 0, work, never)
