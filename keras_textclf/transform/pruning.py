"""Which rows of a model's tables matter most, and what each costs in a TFLite file."""

from typing import Any

import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.layers.bag import FeatureWeights
from keras_textclf.text.featurizer import LearnedFeaturizer, VocabularyFeaturizer
from keras_textclf.text.ngrams import BagFeaturizer
from keras_textclf.text.vocabulary import UNKNOWN
from keras_textclf.transform.surgery import reshaped, tables_of

#: Bytes of a row's key and of its slots in the index.
_KEY_BYTES = 17.6
#: Bytes of a file's tokenizer, and of the graph for each input.
FILE_BYTES, _INPUT_BYTES = 180_000, 25_000
#: A feature seen n times in training is seen about n minus this in as much new text.
_DISCOUNT = 0.7
#: The rank at which a word that only the pretrained source has counts half as much as its first.
_REACH = 3000
#: Each input keeps this many rows whatever the size.
_LEAST_ROWS = 32
#: What is left of a bag is scaled up as if it held at least this share of the evidence.
_LEAST_EVIDENCE = 0.4


def estimated_size(model: TextClassifier, quantize: bool) -> int:
    """Of the model's TFLite file, from its weights and vocabularies alone."""
    counts = [int(np.prod(w.shape)) for w in model.weights if w.name != "frequency"]
    weights = sum(count * (1 if quantize and count >= 1024 else 4) for count in counts)
    keys = sum(getattr(featurizer, "size", 0) for featurizer in model.featurizers.values())
    return int(FILE_BYTES + _INPUT_BYTES * len(model.featurizers) + weights + keys * _KEY_BYTES)


class Pruner:
    """Ranks the rows of all of a model's vocabularies by their worth per byte of an int8 file."""

    def __init__(self, model: TextClassifier) -> None:
        self.model = model
        self.size = estimated_size(model, quantize=True)
        self._worth: dict[str, np.ndarray] = {}
        self._featurizers: dict[str, VocabularyFeaturizer] = {}
        costs = [np.zeros(0)]
        for name, featurizer in model.featurizers.items():
            if isinstance(featurizer, VocabularyFeaturizer) and featurizer.can_be_pruned:
                importance = _importance(model, name, featurizer)
                self._featurizers[name] = featurizer
                cost = _KEY_BYTES + sum(table.dim for table in tables_of(model, name))
                importance[np.argsort(-importance)[:_LEAST_ROWS]] = np.inf
                self._worth[name] = importance / cost
                costs.append(np.full(len(importance), cost))
        worth = np.concatenate([np.zeros(0), *self._worth.values()])
        self._order = np.argsort(worth, kind="stable")[: np.isfinite(worth).sum()]
        #: The estimated size once the first 0, 1, 2, ... rows of that order are gone.
        self.sizes = self.size - np.append(0, np.cumsum(np.concatenate(costs)[self._order]))

    def rows_over(self, size: float) -> int:
        """How many rows must go for an estimate of `size`; all that can, if that is too few."""
        return min(int(np.count_nonzero(self.sizes > size)), len(self._order))

    def without(self, rows: int) -> TextClassifier:
        """A copy that lacks this many of the least useful rows."""
        keep = np.ones(sum(map(len, self._worth.values())), bool)
        keep[self._order[:rows]] = False
        vocabularies = {}
        for name, worth in self._worth.items():
            ids, keep = np.flatnonzero(keep[: len(worth)]), keep[len(worth) :]
            vocabularies[name] = self._featurizers[name].select(ids), ids
        pruned = reshaped(self.model, vocabularies)
        for name, (featurizer, ids) in vocabularies.items():
            if isinstance(featurizer, BagFeaturizer):
                self._make_up_for_lost_features(pruned, name, ids)
        return pruned

    def _make_up_for_lost_features(
        self, pruned: TextClassifier, name: str, kept: np.ndarray
    ) -> None:
        """A bag is a sum, so with fewer terms the model would be less sure than it should be."""
        whole: Any = self.model.featurizers[name]
        # What a feature learned from a single text says nothing about new ones.
        evidence = np.maximum(whole.counts - 1, 0) * np.sqrt(_squares(self.model, name))
        share = evidence[kept].sum() / evidence.sum() if evidence.any() else 1
        for table in tables_of(pruned, name):
            if not isinstance(table, FeatureWeights):
                table.table.assign(table.table.numpy() / max(share, _LEAST_EVIDENCE))


def _importance(model: TextClassifier, name: str, featurizer: VocabularyFeaturizer) -> np.ndarray:
    """Each id's share of the harm that losing ids does; infinite for those that must stay."""
    examples = model.memory.examples
    importance = _expected_counts(featurizer.id_counts(examples.text_chunks if examples else list))
    # A lost word becomes the unknown word or nothing. A lost piece is spelled with other pieces,
    # so its own vector says little about the harm.
    if isinstance(featurizer, LearnedFeaturizer):
        importance *= _squares(model, name)
    importance /= importance.sum() or 1
    importance[featurizer.required_ids] = np.inf
    return importance


def _squares(model: TextClassifier, name: str) -> np.ndarray:
    """The squared distance between each row, as it is weighted, and what would replace it."""
    featurizer: Any = model.featurizers[name]
    squares, weights = np.zeros(featurizer.size), np.ones(featurizer.size)
    for table in tables_of(model, name):
        rows = table.table.numpy()
        if isinstance(table, FeatureWeights):
            weights = rows[:, 0]
        else:
            rows = rows if isinstance(featurizer, BagFeaturizer) else rows - rows[UNKNOWN]
            squares += np.einsum("ij,ij->i", rows, rows)
    return squares * weights**2


def _expected_counts(counts: np.ndarray) -> np.ndarray:
    """Words that no training text has are in their source's order, the commonest first."""
    unseen = (1 - _DISCOUNT) * _REACH / (_REACH + np.cumsum(counts == 0))
    return np.where(counts > 0, counts - _DISCOUNT, unseen)
