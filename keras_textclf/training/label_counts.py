"""Starting the word vectors from how often each word and its stem occur with each label.

A word's log-count ratios, as in naive Bayes, are added to its vector. If a text's own label were in
those counts, a rare word would give the answer away, and the network would learn to trust it. So
each training step takes its batch's share out again.
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.sparse import csr_array

from keras_textclf.text.vocabulary import UNKNOWN

#: Each word is taken to have been seen this many more times, with labels in their usual shares.
_SMOOTHING = 2.0
#: With more labels the ratios are larger, so their scale falls with this power of the number.
_LABEL_POWER = 0.15


def label_axes(labels: int, dim: int, scale: float, seed: int) -> np.ndarray:
    """[labels, dim]: the direction among the word vectors that stands for each label."""
    random, size = np.random.default_rng(seed), max(labels, dim)
    axes = np.linalg.qr(random.standard_normal((size, dim)))[0][:labels] * size**0.5
    return (scale / (labels / 2) ** _LABEL_POWER * (axes - axes.mean(axis=0))).astype(np.float32)


class LabelCounts:
    """Of `blocks` of rows and their padded ids. `targets` gives rows' weights for each label."""

    def __init__(
        self,
        stems: np.ndarray,
        axes: np.ndarray,
        targets: Callable[[np.ndarray], np.ndarray],
        blocks: Iterable[tuple[np.ndarray, np.ndarray]],
    ) -> None:
        self._stems, self._axes, self._targets = stems, axes, targets
        self._words = np.zeros((len(stems), len(axes)), np.float32)
        for rows, padded in blocks:
            ids, index = np.unique(padded, return_inverse=True)
            self._words[ids] += self._count(rows, ids, index)
        self._of_stems = _group_totals(stems, self._words)
        totals = self._words.sum(axis=0) + 1
        self._prior = _SMOOTHING * totals / totals.sum()
        self.ratios = self._ratios(self._words, self._of_stems)

    def offsets(self, rows: np.ndarray, ids: np.ndarray, index: np.ndarray) -> np.ndarray:
        """How the vectors of `ids` change if these rows, which are `ids[index]`, are left out."""
        own = self._count(rows, ids, index)
        of_stems = self._of_stems[ids] - _group_totals(self._stems[ids], own)
        return (self._ratios(self._words[ids] - own, of_stems) - self.ratios[ids]) @ self._axes

    def _count(self, rows: np.ndarray, ids: np.ndarray, index: np.ndarray) -> np.ndarray:
        """[ids, labels]: the weight of the rows that have both."""
        index = np.sort(index, axis=1)
        owners, places = np.nonzero((np.diff(index, prepend=-1) > 0) & (ids[index] > UNKNOWN))
        cells = np.ones(len(owners), np.float32), (index[owners, places], owners)
        return csr_array(cells, (len(ids), len(rows))) @ self._targets(rows)

    def _ratios(self, words: np.ndarray, of_stems: np.ndarray) -> np.ndarray:
        word, stem = (np.log1p(np.maximum(counts, 0) / self._prior) for counts in (words, of_stems))
        return word + stem


def _group_totals(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row of `values`, the sum of the rows of its group."""
    places = np.unique(groups, return_inverse=True)[1]
    members = csr_array((np.ones(len(places), np.float32), (places, np.arange(len(places)))))
    return (members @ values)[places]
