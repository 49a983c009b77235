"""Several ids for each word or character: the features of fastText."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from keras_textclf.text.arrays import NUMPY, Array, ArrayOps, code_points
from keras_textclf.text.featurizer import KeyedFeaturizer, TextChunks
from keras_textclf.text.hashing import MIX, SALT
from keras_textclf.text.scanning import Rows, fold, scan
from keras_textclf.text.unicode import SPACE, word_table
from keras_textclf.text.vocabulary import (
    PAD,
    RESERVED_KEYS,
    UNKNOWN,
    KeyCounter,
    choose_max_length,
)
from keras_textclf.threads import in_threads

MAX_NGRAMS = 1_000_000
#: With more tokens than this, features that were seen once cost more than they teach.
_MANY_TOKENS = 500_000


def _grams(xp: ArrayOps, units: Array, longest: int, is_edge: Array) -> list[Array]:
    """Hashes of the 1 to `longest` units that end at each unit, reaching back to an edge."""
    grams = [units]
    for _ in range(longest - 1):
        grams.append(xp.shift(xp.where(is_edge, np.int64(0), grams[-1])) * MIX + (units + SALT))
    return grams


@dataclass(eq=False)
class BagFeaturizer(KeyedFeaturizer):
    """Features that the vocabulary lacks are left out, as padding."""

    sizes: np.ndarray
    longest: ClassVar[int] = 8192

    def _features(self, xp: ArrayOps, codes: Array) -> tuple[list[Array], Array]:
        """Columns of hashes, and which of their rows end a text."""
        raise NotImplementedError

    @classmethod
    def learn(cls, chunks: TextChunks, max_length: int | None, sizes: list[int]) -> Self:
        blank = cls(max_length or 0, word_table(), RESERVED_KEYS, np.zeros(2), np.array(sizes))
        return blank.relearn(chunks)

    def relearn(self, chunks: TextChunks) -> Self:
        def features(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
            columns, is_end = self._features(NUMPY, code_points(texts))
            found = np.concatenate([column[~is_end] for column in columns])
            return found, Rows.split(NUMPY, None, is_end).lengths.astype(np.int32)

        counter, parts = KeyCounter(MAX_NGRAMS), []
        for found, lengths in in_threads(features, chunks()):
            counter.add(found)
            parts.append(lengths)
        lengths = np.concatenate(parts)
        keys, counts = counter.vocabulary(min_count=1 + (lengths.sum() > _MANY_TOKENS))
        needed = choose_max_length(2 * lengths, most=self.longest, least=self.longest // 16)
        max_length = self.max_length or needed
        return dataclasses.replace(self, max_length=max_length, keys=keys, counts=counts)

    def encode(self, xp: ArrayOps, codes: Array) -> Rows:
        columns, is_end = self._features(xp, codes)
        ids = self.index.find(xp, xp.stack(columns, axis=1), PAD)
        ids = xp.maximum(ids, self._defaults) * xp.int32(~is_end)[:, None]
        return Rows.split(xp, ids, is_end)

    @property
    def _defaults(self) -> np.ndarray:
        """Each column's id for a feature that the vocabulary lacks."""
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int | None, ...]:
        return (None, len(self._defaults))


@dataclass(eq=False)
class NgramFeaturizer(BagFeaturizer):
    """For each word: itself, the n-grams that it ends, and its first few letters as stems.

    `sizes` is the longest n-gram, then the stems' lengths.
    """

    def _features(self, xp: ArrayOps, codes: Array) -> tuple[list[Array], Array]:
        tokens = scan(xp, self.table, codes)
        is_end = tokens.hashes == 0
        longest, *lengths = self.sizes.tolist()
        stems = [tokens.prefixes(xp, length) + length * (MIX >> 8) for length in lengths]
        return [*_grams(xp, tokens.hashes, longest, is_end), *stems], is_end

    @property
    def _defaults(self) -> np.ndarray:
        return np.array([UNKNOWN] + [PAD] * (self.sizes[0] + len(self.sizes) - 2), np.int32)

    def hide_words(self, ids: np.ndarray, random: np.random.Generator) -> np.ndarray:
        ids[..., 0] = super().hide_words(ids[..., 0], random)
        return ids


@dataclass(eq=False)
class SubwordFeaturizer(BagFeaturizer):
    """For each character: the runs of `sizes` characters that it ends, a space counting as one."""

    longest: ClassVar[int] = 32768

    def _features(self, xp: ArrayOps, codes: Array) -> tuple[list[Array], Array]:
        chars, kinds = fold(xp, self.table, codes)
        is_space = kinds == SPACE
        before_gap = xp.concat([chars[1:], chars[-1:]], axis=0) == 0
        chars, is_space = xp.compress(~(is_space & before_gap), chars, is_space)
        is_end = (chars == 0) & ~is_space
        grams = _grams(xp, xp.long(chars), int(self.sizes.max()), is_end)
        return [grams[size - 1] for size in self.sizes], is_end

    @property
    def _defaults(self) -> np.ndarray:
        return np.zeros(len(self.sizes), np.int32)

    def hide_words(self, ids: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return ids
