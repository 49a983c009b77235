"""Featurizers that read characters: for CharCNN, and for ELMo's character encoder."""

import string
from dataclasses import dataclass
from typing import Self

import numpy as np

from keras_textclf.text.arrays import NUMPY, Array, ArrayOps, code_points
from keras_textclf.text.featurizer import Featurizer, KeyedFeaturizer, TextChunks
from keras_textclf.text.scanning import Rows, count_tokens, fold, scan
from keras_textclf.text.unicode import word_table
from keras_textclf.text.vocabulary import RESERVED_KEYS, UNKNOWN, KeyCounter, choose_max_length

#: The 69 characters of Zhang, Zhao and LeCun 2015. A space is not one of them.
ALPHABET = string.ascii_lowercase + string.digits + string.punctuation + "\n"
_FIXED_KEYS = np.append(RESERVED_KEYS, [ord(char) for char in ALPHABET])
_PLACE_VALUES = np.array([1, 1, 64, 64**2, 64**3], np.int32)
_LEAD_BYTES = np.array([0, 0, 0xC0, 0xE0, 0xF0], np.int32)


@dataclass(eq=False)
class CharFeaturizer(KeyedFeaturizer):
    @classmethod
    def learn(cls, chunks: TextChunks, max_length: int | None, learned: bool = False) -> Self:
        """With the fixed alphabet if that covers 95% of the text, else the text's own."""
        table, counter, lengths = word_table(spaces=True), KeyCounter(20_000), []
        for texts in chunks():
            chars, _ = fold(NUMPY, table, code_points(texts))
            lengths.append(Rows.split(NUMPY, None, chars == 0).lengths)
            counter.add(chars.astype(np.int64))
        keys, counts = counter.vocabulary()
        foreign = counts[~np.isin(keys, [*_FIXED_KEYS, ord(" ")])].sum()
        if not learned and foreign <= 0.05 * counts.sum():
            keys, counts = _FIXED_KEYS, np.full(len(_FIXED_KEYS), counts.sum())
        max_length = max_length or choose_max_length(np.concatenate(lengths), most=1014, least=54)
        return cls(max_length, table, keys, counts)

    @property
    def is_fixed(self) -> bool:
        return np.array_equal(self.keys, _FIXED_KEYS)

    def relearn(self, chunks: TextChunks) -> Self:
        return self if self.is_fixed else self.learn(chunks, self.max_length, learned=True)

    def encode(self, xp: ArrayOps, codes: Array) -> Rows:
        chars, _ = fold(xp, self.table, codes)
        return Rows.split(xp, self.index.find(xp, xp.long(chars), UNKNOWN), chars == 0)


@dataclass(eq=False)
class ElmoFeaturizer(Featurizer):
    """Each word, case kept, as [start, its first 48 UTF-8 bytes, end, filler...], all plus one."""

    table: np.ndarray
    _START, _END, _FILLER, _WIDTH = 258, 259, 260, 50

    @classmethod
    def learn(cls, chunks: TextChunks, max_length: int | None) -> Self:
        lengths = np.concatenate([count_tokens(list(texts)) for texts in chunks()])
        return cls(max_length or choose_max_length(lengths, most=512), word_table(cased=True))

    @property
    def shape(self) -> tuple[int | None, ...]:
        return (None, self._WIDTH)

    def encode(self, xp: ArrayOps, codes: Array) -> Rows:
        tokens = scan(xp, self.table, codes)
        data, sizes = _utf8(xp, xp.index(tokens.chars))
        offsets = xp.concat([np.zeros(1, np.int32), xp.cumsum(sizes)], axis=0)
        starts = xp.take(offsets, tokens.starts)[:, None]
        lengths = xp.minimum(xp.take(offsets, tokens.ends)[:, None] - starts, self._WIDTH - 2)
        slots = xp.arange(self._WIDTH)
        ids = xp.take(data, xp.minimum(starts + slots, xp.size(data) - 1))
        ids = xp.where(slots > lengths, xp.index(slots > lengths + 1) + self._END, ids)
        ids = (xp.where(slots == 0, self._START, ids) + 1) * xp.minimum(lengths, 1)
        return Rows.split(xp, ids, tokens.hashes == 0)


def _utf8(xp: ArrayOps, chars: Array) -> tuple[Array, Array]:
    """A zero, then the bytes of the characters that are not zero; and each character's size."""
    sizes: Array = sum(xp.index(chars >= least) for least in (1, 0x80, 0x800, 0x10000))
    remaining = sizes[:, None] - xp.arange(4)
    bits = chars[:, None] // xp.take(_PLACE_VALUES, xp.maximum(remaining, 0))
    lead = xp.take(_LEAD_BYTES, sizes)[:, None] + bits
    data = xp.reshape(xp.where(remaining == sizes[:, None], lead, 0x80 + bits % 64), [-1])
    (data,) = xp.compress(xp.reshape(remaining > 0, [-1]), data)
    return xp.concat([np.zeros(1, np.int32), data], axis=0), sizes
