"""From an export's input to code points, with a zero after each text, as `code_points` gives.

Zeros, and bytes that are not UTF-8, are left out. Of a long text, only the bytes that can hold
what the model reads are decoded.
"""

from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from keras_textclf.backend import Tensor
from keras_textclf.core.network import Network
from keras_textclf.export.graph_ops import GraphOps, LiteOps

_LONGEST_CHARACTER = 4
#: It follows each text's bytes, and decodes to zero.
_END = 256
#: By a character's first byte: how many bytes it has, and the bits that this one gives.
_SIZES = np.repeat([0, 1, 0, 2, 3, 4, 0, 1], [1, 127, 66, 30, 16, 5, 11, 1]).astype(np.int32)
_FIRST_BITS = (np.arange(_END + 1) % np.array([1, 128, 32, 16, 8])[_SIZES]).astype(np.int32)
#: By its number of bytes: the least code point, below which a spelling is overlong.
_LEAST_CODES = np.array([0, 0, 0x80, 0x800, 0x10000], np.int32)


class ByteLimit(NamedTuple):
    """How many bytes of a text are decoded: of its start, and of its end."""

    head: int
    tail: int

    @classmethod
    def of(cls, model: Network) -> Self:
        limits = [featurizer.character_limit for featurizer in model.featurizers.values()]
        head, tail = np.max(limits, axis=0).tolist()
        return cls(head * _LONGEST_CHARACTER, tail * _LONGEST_CHARACTER)


def codes_of_strings(texts: Tensor, limit: ByteLimit) -> Tensor:
    """For a batch of strings."""
    lengths = tf.strings.length(texts)
    tail_starts = tf.maximum(lengths - limit.tail, tf.minimum(lengths, limit.head))
    tails = tf.strings.substr(texts, tail_starts, lengths - tail_starts)
    texts = tf.strings.substr(texts, 0, limit.head) + tails
    joined = tf.strings.reduce_join(tf.strings.regex_replace(texts, r"\x00", "") + "\0")
    decode = tf.raw_ops.UnicodeDecode
    return decode(input=joined, input_encoding="UTF-8", errors="ignore").char_values


def codes_of_bytes(data: Tensor, limit: ByteLimit) -> Tensor:
    """For uint8 [batch, n], padded with zeros."""
    is_long = tf.shape(data)[1] > limit.head + limit.tail
    data = tf.cond(is_long, lambda: _ends(data, limit), lambda: tf.cast(data, tf.int32))
    data = tf.reshape(tf.pad(data, [(0, 0), (0, 1)], constant_values=_END), [-1])
    xp = GraphOps()
    starts = xp.nonzero(tf.gather(_SIZES > 0, data))
    first = tf.gather(data, starts)
    sizes, codes = tf.gather(_SIZES, first), tf.gather(_FIRST_BITS, first)

    def add_later_bytes() -> Tensor:
        found, is_whole = codes, True
        for place in range(1, _LONGEST_CHARACTER):
            is_needed = sizes > place
            bits = tf.gather(data, tf.minimum(starts + place, xp.size(data) - 1)) - 0x80
            found = tf.where(is_needed, found * 64 + bits, found)
            is_whole &= ~is_needed | ((bits >= 0) & (bits < 64))
        is_whole &= (found >= tf.gather(_LEAST_CODES, sizes)) & (found < 0x110000)
        return xp.compress(is_whole, found)[0]

    return tf.cond(tf.reduce_max(sizes) > 1, add_later_bytes, lambda: codes)


def codes_of_one_text(data: Tensor, limit: ByteLimit) -> Tensor:
    """`codes_of_bytes` for uint8 [n], in the fewest ops where it is short and ASCII."""
    codes = tf.concat([tf.cast(data[: limit.head], tf.int32), [0]], axis=0)
    is_odd = (codes[:-1] < 1) | (codes[:-1] > 127) | (tf.shape(data)[0] > limit.head)
    return LiteOps().if_any(is_odd, lambda: [codes_of_bytes(data[None], limit)], lambda: [codes])[0]


def _ends(data: Tensor, limit: ByteLimit) -> Tensor:
    """The first and the last bytes of each text, where `data` is wider than the limit."""
    heads = tf.cast(data[:, : limit.head], tf.int32)
    if not limit.tail:
        return heads
    batch, width = tf.shape(data)[0], tf.shape(data)[1]
    is_text = tf.cast(tf.cast(data, tf.bool), tf.uint8)
    padding = tf.argmax(tf.reverse(is_text, [1]), axis=1, output_type=tf.int32)
    starts = tf.range(batch) * width + tf.maximum(width - padding - limit.tail, limit.head)
    steps = tf.range(tf.minimum(width, limit.tail))  # A constant range would be stored in the file.
    tails = tf.gather(tf.reshape(data, [-1]), starts[:, None] + steps)
    return tf.concat([heads, tf.cast(tails, tf.int32)], axis=1)
