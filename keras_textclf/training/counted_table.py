"""A model's table of word vectors, and the label counts that have been added to it."""

from typing import Self

import numpy as np

from keras_textclf.core.network import Network
from keras_textclf.text.words import WordFeaturizer, stem_numbers
from keras_textclf.training.label_counts import LabelCounts, label_axes
from keras_textclf.training.labeled import Labeled

#: The input whose words are counted, its table, and what a batch brings to add to its vectors.
WORDS, TABLE, OFFSETS = "words", "embedding", "words/offsets"
#: The most words times labels that are counted.
_MOST_CELLS = 20_000_000
_ROWS_AT_A_TIME = 1024


class CountedTable:
    def __init__(self, model: Network, words: list[str]) -> None:
        self.layer, self.stems = model.get_layer(TABLE), stem_numbers(words)
        labels, seed = len(model.head.names), model.description.seed
        self.axes = label_axes(labels, self.layer.dim, model.recipe.count_scale, seed)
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

    def count(self, data: Labeled) -> LabelCounts:
        """Over the rows that one copy of the model trains on."""
        weights = data.weights / (data.weights.mean() or 1)
        by_length = data.rows[np.argsort(data.corpus.lengths[data.rows], kind="stable")]
        blocks = np.array_split(by_length, len(data) // _ROWS_AT_A_TIME + 1)
        return LabelCounts(
            self.stems,
            self.axes,
            lambda rows: weights[rows, None] * data.head.dense(data.targets[rows]),
            ((rows, data.corpus.arrays(rows)[WORDS]) for rows in blocks),
        )

    def shift_to(self, ratios: np.ndarray) -> None:
        """Put these in the place of `self.ratios` in the model's weights."""
        self.layer.table.assign_add((ratios - self.ratios) @ self.axes)
