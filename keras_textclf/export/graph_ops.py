"""The tokenizer's array operations as TensorFlow ops, all of which TFLite has built in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_textclf.text.arrays import Array, ArrayOps

_BLOCK = 64


class GraphOps(ArrayOps):
    where = staticmethod(tf.where)
    minimum = staticmethod(tf.minimum)
    maximum = staticmethod(tf.maximum)
    reshape = staticmethod(tf.reshape)
    concat = staticmethod(tf.concat)
    stack = staticmethod(tf.stack)
    arange = staticmethod(tf.range)
    mod = staticmethod(tf.math.floormod)

    def __init__(self) -> None:
        self._constants: dict[int, tuple[np.ndarray, Any]] = {}

    def size(self, values: Array) -> Array:
        return tf.shape(values)[0]

    def take(self, values: Array, index: Array) -> Array:
        if isinstance(values, np.ndarray):  # One copy of each table in the file.
            if id(values) not in self._constants:
                self._constants[id(values)] = values, tf.constant(values)
            values = self._constants[id(values)][1]
        return tf.gather(values, index)

    def look_up(self, table: np.ndarray, codes: Array) -> Array:
        """In two levels, with each different block of the table stored once."""
        numbers: dict[bytes, int] = {}
        blocks = [numbers.setdefault(b.tobytes(), len(numbers)) for b in table.reshape(-1, _BLOCK)]
        entries = np.frombuffer(b"".join(numbers), np.int32)
        block = self.index(tf.gather(np.array(blocks, np.int16), codes // _BLOCK))
        return tf.gather(entries, block * _BLOCK + codes % _BLOCK)

    def index(self, values: Array) -> Array:
        return tf.cast(values, tf.int32)

    int32 = index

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

    def runs(self, first: Array) -> tuple[Array, Array]:
        starts = self.nonzero(first)
        owners = tf.cumsum(self.index(first)) - 1
        return starts, tf.range(self.size(first)) - tf.gather(starts, owners)


def codes_of_strings(texts: Array) -> Array:
    """`code_points` for a batch of strings. Bytes that are not UTF-8 are left out."""
    joined = tf.strings.reduce_join(tf.strings.regex_replace(texts, r"\x00", "") + "\0")
    decode = tf.raw_ops.UnicodeDecode
    return decode(input=joined, input_encoding="UTF-8", errors="ignore").char_values


def codes_of_bytes(data: Array) -> Array:
    """`code_points` for one text's bytes. Zeros, and bytes that are not UTF-8, are left out."""
    # 0xFF is a filler that decodes to nothing, and keeps every array from being empty.
    padded = tf.concat([tf.cast(tf.reshape(data, [-1]), tf.int32), [0xFF] * 4], axis=0)
    lead = padded[:-3]
    sizes = np.repeat([0, 1, 0, 2, 3, 4, 0], [1, 127, 66, 30, 16, 5, 11]).astype(np.int32)
    size = tf.gather(sizes, lead)
    code = lead - tf.gather(tf.constant([0, 0, 0xC0, 0xE0, 0xF0]), size)
    whole = size > 0
    for place, byte in enumerate([padded[1:-2], padded[2:-1], padded[3:]], start=1):
        code = tf.where(size > place, code * 64 + byte - 0x80, code)
        whole &= (size <= place) | ((byte >= 0x80) & (byte < 0xC0))
    whole &= (code >= tf.gather(tf.constant([0, 0, 0x80, 0x800, 0x10000]), size)) & (
        code < 0x110000
    )
    codes, whole = tf.concat([code, [0]], axis=0), tf.concat([whole, [True]], axis=0)
    return GraphOps().compress(whole, codes)[0]
