"""Starting the word vectors from how often each word and its stem occur with each label.

A word's log-count ratios, as in naive Bayes, are added to its vector. If a text's own label were in
those counts, a rare word would give the answer away, and the network would learn to trust it. So
each training step takes its batch's share out again.
"""

from typing import Self

import numpy as np
from scipy.sparse import csr_array

from keras_textclf.core.network import Network
from keras_textclf.text.vocabulary import UNKNOWN
from keras_textclf.text.words import WordFeaturizer, stem_numbers
from keras_textclf.training.labeled import Labeled

#: The input whose words are counted, its table, and what a batch brings to add to its vectors.
WORDS, TABLE, OFFSETS = "words", "embedding", "words/offsets"
#: Each word is taken to have been seen this many more times, with labels in their usual shares.
_SMOOTHING = 2.0
#: With more labels the ratios are larger, so their scale falls with this power of the number.
_LABEL_POWER = 0.15
#: The most words times labels that are counted.
_MOST_CELLS = 20_000_000
_ROWS_AT_A_TIME = 1024


class CountedTable:
    """A model's table of word vectors, and the ratios that have been added to it."""

    def __init__(self, model: Network, words: list[str]) -> None:
        self.layer, self.stems = model.get_layer(TABLE), stem_numbers(words)
        labels, dim = len(model.head.names), self.layer.dim
        random, size = np.random.default_rng(model.description.seed), max(labels, dim)
        axes = np.linalg.qr(random.standard_normal((size, dim)))[0][:labels] * size**0.5
        scale = model.recipe.count_scale / (labels / 2) ** _LABEL_POWER
        #: The direction in the table that stands for each label.
        self.axes = (scale * (axes - axes.mean(axis=0))).astype(np.float32)
        self.ratios = np.zeros((len(words), labels), np.float32)
        #: The signatures of the texts of the fit that the ratios are from.
        self.texts = np.zeros(0, np.int64)

    @classmethod
    def of(cls, model: Network) -> Self | None:
        """For a model that has not been trained, if its recipe calls for counts."""
        words = model.featurizers.get(WORDS)
        if not model.recipe.count_scale or not isinstance(words, WordFeaturizer):
            return None
        fits = words.size * len(model.head.names) <= _MOST_CELLS
        return cls(model, words.words) if fits else None

    def shift_to(self, ratios: np.ndarray) -> None:
        """Put these in the place of `self.ratios` in the model's weights."""
        self.layer.table.assign_add((ratios - self.ratios) @ self.axes)


class LabelCounts:
    """Of the rows that one copy of a model trains on."""

    def __init__(self, table: CountedTable, data: Labeled) -> None:
        self.table, self._data = table, data
        self._weights = data.weights / (data.weights.mean() or 1)
        self._words = np.zeros_like(table.ratios)
        by_length = data.rows[np.argsort(data.corpus.lengths[data.rows], kind="stable")]
        for rows in np.array_split(by_length, len(data) // _ROWS_AT_A_TIME + 1):
            ids, index = np.unique(data.corpus.arrays(rows)[WORDS], return_inverse=True)
            self._words[ids] += self._count(rows, ids, index)
        self._of_stems = _group_totals(table.stems, self._words)
        totals = self._words.sum(axis=0) + 1
        self._prior = _SMOOTHING * totals / totals.sum()
        self.ratios = self._ratios(self._words, self._of_stems)

    def offsets(self, rows: np.ndarray, ids: np.ndarray, index: np.ndarray) -> np.ndarray:
        """How the vectors of `ids` change if these rows, which are `ids[index]`, are left out."""
        own = self._count(rows, ids, index)
        of_stems = self._of_stems[ids] - _group_totals(self.table.stems[ids], own)
        return (self._ratios(self._words[ids] - own, of_stems) - self.ratios[ids]) @ self.table.axes

    def _count(self, rows: np.ndarray, ids: np.ndarray, index: np.ndarray) -> np.ndarray:
        """[ids, labels]: the weight of the rows that have both."""
        index = np.sort(index, axis=1)
        owners, places = np.nonzero((np.diff(index, prepend=-1) > 0) & (ids[index] > UNKNOWN))
        cells = self._weights[rows[owners]], (index[owners, places], owners)
        targets = self._data.head.dense(self._data.targets[rows])
        return csr_array(cells, (len(ids), len(rows))) @ targets

    def _ratios(self, words: np.ndarray, of_stems: np.ndarray) -> np.ndarray:
        word, stem = (np.log1p(np.maximum(counts, 0) / self._prior) for counts in (words, of_stems))
        return word + stem


def _group_totals(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row of `values`, the sum of the rows of its group."""
    places = np.unique(groups, return_inverse=True)[1]
    members = csr_array((np.ones(len(places), np.float32), (places, np.arange(len(places)))))
    return (members @ values)[places]
