"""The one rule for which texts are the same, or so nearly that one gives the other's label away.

Texts are *duplicates* if they have the same tokens. Texts of one label are *near-duplicates* if
they differ only in numbers and identifiers, or share most of their pairs of neighbouring words.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keras_textclf.text.arrays import NUMPY
from keras_textclf.text.featurizer import TextBatch
from keras_textclf.text.hashing import MIX, SALT
from keras_textclf.text.identifiers import is_number_or_identifier
from keras_textclf.text.scanning import scan
from keras_textclf.text.unicode import word_folding

#: A sketch keeps the least hash of a text's word pairs in each of this many bins (MinHash).
_BINS, _EMPTY = 16, np.uint16(0xFFFF)
#: Near-duplicates agree in this share of the bins that either fills, and in this many at least.
_SIMILARITY, _LEAST_SHARED = 0.7, 6
#: Where less than this share of a text is words, its numbers and identifiers are its content.
_LEAST_WORDS = 1 / 3


class Signatures(NamedTuple):
    """A few numbers for each text."""

    #: Equal for duplicates.
    exact: np.ndarray
    #: Equal for texts with the same words. It holds no trace of a number or an identifier.
    wording: np.ndarray
    #: Whether the words are enough of the text to judge it by.
    wordy: np.ndarray
    sketch: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Signatures":
        return cls.of_batch(TextBatch(texts))

    @classmethod
    def of_batch(cls, batch: TextBatch) -> "Signatures":
        tokens = batch.xp.shared(scan, word_folding(), batch.codes)
        return cls.of_tokens(tokens.hashes, tokens.is_end, is_number_or_identifier(tokens))

    @classmethod
    def of_tokens(
        cls, hashes: np.ndarray, is_end: np.ndarray, ignored: np.ndarray | None = None
    ) -> "Signatures":
        """From the tokens of all texts, each text ended by a hash of zero."""
        exact, pairs, lengths = _pairs(hashes, is_end)
        wording, wordy = exact, np.ones(len(exact), bool)
        if ignored is not None and ignored.any():
            wording, word_pairs, words = _pairs(hashes[~ignored], is_end[~ignored])
            wordy = words - 1 >= _LEAST_WORDS * (lengths - 1)  # Without the zero that ends each.
            if wordy.all():
                pairs, lengths = word_pairs, words
            else:
                kept = ~(ignored & np.repeat(wordy, lengths))
                _, pairs, lengths = _pairs(hashes[kept], is_end[kept])
        sketch = np.full(len(exact) * _BINS, _EMPTY)
        bins = np.repeat(np.arange(len(exact)) * _BINS, lengths) + (pairs >> 40 & _BINS - 1)
        np.minimum.at(sketch, bins, (pairs >> 48).astype(np.uint16))
        return cls(exact, wording, wordy, sketch.reshape(-1, _BINS))

    @classmethod
    def joined(cls, parts: Sequence["Signatures"]) -> "Signatures":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def likeness(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For each pair of texts, about what share of their pairs of words both have."""
        shared, filled = self._compare(first, second)
        return shared / np.maximum(filled, 1)

    def _compare(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """In how many bins two texts agree, and how many either fills."""
        ours, theirs = self.sketch[first], self.sketch[second]
        filled = (ours != _EMPTY) | (theirs != _EMPTY)
        return ((ours == theirs) & filled).sum(axis=1), filled.sum(axis=1)

    def groups(self, strata: np.ndarray) -> np.ndarray:
        """For each text, the first of those that are duplicates or near-duplicates of it, or of
        one of those. `strata` has a number, 0 or more, for each text's label."""
        duplicates = _neighbours(self.exact)
        salt = strata * SALT
        links = [duplicates, _neighbours(np.where(self.wordy, self.wording, self.exact) + salt)]
        for band in self.sketch.view(np.int64).T:
            first, second = _neighbours(band + salt)
            shared, filled = self._compare(first, second)
            alike = shared >= np.maximum(_SIMILARITY * filled, _LEAST_SHARED)
            links.append(np.stack([first[alike], second[alike]]))
        near = _components(np.concatenate(links, axis=1), len(strata))
        # What most of a label's texts share is a form that they were written on.
        is_form = 2 * np.bincount(near)[near] > np.bincount(strata)[strata]
        is_form = np.isin(near, near[is_form])
        return np.where(is_form, _components(duplicates, len(strata)), near)


def _pairs(hashes: np.ndarray, is_end: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A hash of each text; one of each token with the token before it; and each text's length."""
    scrambled = hashes * MIX
    scrambled ^= scrambled >> 29
    pairs = (NUMPY.shift(scrambled) * SALT + scrambled) * MIX
    pairs = (pairs ^ pairs >> 32) * MIX
    lengths = np.diff(np.flatnonzero(is_end), prepend=-1)
    return np.add.reduceat(pairs, np.cumsum(lengths) - lengths), pairs, lengths


def _neighbours(keys: np.ndarray) -> np.ndarray:
    """[2, n]: enough pairs of positions to chain all equal keys together."""
    order = np.argsort(keys)
    same = np.flatnonzero(keys[order[1:]] == keys[order[:-1]])
    return np.stack([order[same], order[same + 1]])


def _components(links: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` positions, the first that it is linked with, directly or not."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(links.shape[1], bool), tuple(links)), shape=(count, count))
    numbers = connected_components(graph, directed=False)[1]
    return np.unique(numbers, return_index=True)[1][numbers]
