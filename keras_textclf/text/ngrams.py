"""Several ids for each word or character: the features of fastText."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from keras_textclf.text.arrays import NUMPY, Array, ArrayOps, code_points
from keras_textclf.text.featurizer import LearnedFeaturizer, TextChunks, length_fields
from keras_textclf.text.hashing import MIX, SALT
from keras_textclf.text.ragged import Ragged
from keras_textclf.text.scanning import Tokens, scan
from keras_textclf.text.unicode import SPACE, word_folding
from keras_textclf.text.vocabulary import (
    PAD,
    RESERVED_KEYS,
    UNKNOWN,
    VocabularyCounter,
    text_hashes,
)
from keras_textclf.threads import in_threads

MAX_NGRAMS = 1_000_000
#: With more tokens than this, features that were seen once cost more than they teach.
_MANY_TOKENS = 500_000


def _grams(xp: ArrayOps, units: Array, longest: int, is_edge: Array) -> list[Array]:
    """Hashes of the 1 to `longest` units that end at each unit, reaching back to an edge."""
    grams = [units]
    for _ in range(longest - 1):
        shorter = xp.shift(xp.clear(grams[-1], is_edge))
        grams.append(shorter * MIX + (units + SALT))
    return grams


class _Found(NamedTuple):
    """The features of some training texts."""

    steps: int
    keys: np.ndarray
    #: Apart from the others, those that hold an identifier, and the hash of each one's text.
    identifier_keys: np.ndarray
    identifier_texts: np.ndarray


@dataclass(eq=False)
class BagFeaturizer(LearnedFeaturizer):
    """Features that the vocabulary lacks are left out, as padding."""

    sizes: np.ndarray
    default_length: ClassVar[int] = 8192

    def _features(self, xp: ArrayOps, tokens: Tokens) -> tuple[list[Array], Array]:
        """Columns of hashes with an entry for each step, and which steps end a text."""
        raise NotImplementedError

    def _training_features(self, tokens: Tokens) -> _Found:
        columns, is_end = self._features(NUMPY, tokens)
        keys = np.concatenate([column[~is_end] for column in columns])
        return _Found(int(np.count_nonzero(~is_end)), keys, keys[:0], keys[:0])

    @classmethod
    def learn(cls, chunks: TextChunks, max_length: int | None, sizes: list[int]) -> Self:
        blank = cls(0, word_folding(), RESERVED_KEYS, np.zeros(2), np.array(sizes))
        lengths = length_fields(max_length, cls.default_length)
        return dataclasses.replace(blank, **lengths).relearn(chunks)

    def relearn(self, chunks: TextChunks) -> Self:
        folding = word_folding()

        def features(texts: Sequence[str]) -> _Found:
            codes = self.limit(NUMPY, code_points(texts))
            return self._training_features(scan(NUMPY, folding, codes))

        counter, steps = VocabularyCounter(MAX_NGRAMS), 0
        for found in in_threads(features, chunks()):
            counter.add(found.keys, found.identifier_keys, found.identifier_texts)
            steps += found.steps
        keys, counts = counter.vocabulary(min_count=2 if steps > _MANY_TOKENS else 1)
        return dataclasses.replace(self, folding=folding, keys=keys, counts=counts)

    def _encode(self, xp: ArrayOps, codes: Array) -> Ragged:
        columns, is_end = self._features(xp, xp.shared(scan, self.folding, codes))
        return Ragged.split(xp, xp.clear(self._ids(xp, columns), is_end), is_end)

    def _ids(self, xp: ArrayOps, columns: list[Array]) -> Array:
        return xp.maximum(self.index.find(xp, xp.stack(columns, axis=1), PAD), self._defaults)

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

    def _features(self, xp: ArrayOps, tokens: Tokens) -> tuple[list[Array], Array]:
        hashes = tokens.known_hashes(xp, self.index)
        grams = _grams(xp, hashes, self.sizes[0], tokens.is_end)
        return [*grams, *self._stems(xp, tokens)], tokens.is_end

    def token_ids(self, xp: ArrayOps, tokens: Tokens) -> Array:
        return self._ids(xp, self._features(xp, tokens)[0])

    def _stems(self, xp: ArrayOps, tokens: Tokens) -> list[Array]:
        """An identifier is its own stem: its first characters would give a part of it away."""
        return [
            xp.where(tokens.is_identifier, tokens.bare_hashes, tokens.prefixes(xp, length))
            + length * (MIX >> 8)
            for length in self.sizes[1:].tolist()
        ]

    def _training_features(self, tokens: Tokens) -> _Found:
        hashes, is_word = tokens.training_hashes(), ~tokens.is_end
        stems = self._stems(NUMPY, tokens)
        grams = _grams(NUMPY, hashes, self.sizes[0], tokens.is_end)
        # For each column of stems and of n-grams, the steps at which it holds an identifier.
        masks = [tokens.is_identifier] * (len(stems) + 1)
        for _ in grams[1:]:
            masks.append(masks[-1] | (NUMPY.shift(masks[-1]) & is_word))
        columns, texts = list(zip([*stems, *grams], masks, strict=True)), text_hashes(hashes)
        return _Found(
            steps=int(np.count_nonzero(is_word)),
            keys=np.concatenate([keys[is_word & ~mask] for keys, mask in columns]),
            identifier_keys=np.concatenate([keys[mask] for keys, mask in columns]),
            identifier_texts=np.concatenate([texts[mask] for mask in masks]),
        )

    @property
    def _defaults(self) -> np.ndarray:
        columns = self.sizes[0] + len(self.sizes[1:])
        return np.array([UNKNOWN] + [PAD] * (columns - 1), np.int32)

    def drop_words(self, ids: np.ndarray, random: np.random.Generator) -> np.ndarray:
        ids[..., 0] = super().drop_words(ids[..., 0], random)
        return ids


@dataclass(eq=False)
class SubwordFeaturizer(BagFeaturizer):
    """For each character: the runs of `sizes` characters that it ends, a space counting as one.

    It reads letters without their accents, and an identifier as a space.
    """

    default_length: ClassVar[int] = 32768
    _characters_per_step: ClassVar[int] = 4

    def _features(self, xp: ArrayOps, tokens: Tokens) -> tuple[list[Array], Array]:
        size = xp.size(tokens.chars)
        owners = xp.cumsum(xp.int32(xp.mark(tokens.starts, size)))
        in_identifier = xp.take(xp.concat([[False], tokens.is_identifier], axis=0), owners)
        chars = xp.where(in_identifier, 0, tokens.bare_chars)
        is_space = (tokens.kinds == SPACE) | in_identifier
        before_gap = xp.following(chars) == 0
        chars, is_space = xp.compress(~(is_space & before_gap), chars, is_space)
        is_end = (chars == 0) & ~is_space
        grams = _grams(xp, xp.long(chars), int(self.sizes.max()), is_end)
        return [grams[size - 1] for size in self.sizes], is_end

    @property
    def _defaults(self) -> np.ndarray:
        return np.zeros(len(self.sizes), np.int32)

    def drop_words(self, ids: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return ids
