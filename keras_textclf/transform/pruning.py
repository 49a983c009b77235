"""Which rows of a model's tables matter most, and what each costs in a TFLite file."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
from scipy.ndimage import uniform_filter1d

from keras_textclf.classifier import TextClassifier
from keras_textclf.data.examples import in_chunks
from keras_textclf.export.four_bits import as_four_bits
from keras_textclf.layers.bag import FeatureWeights
from keras_textclf.text.featurizer import LearnedFeaturizer, TextChunks, VocabularyFeaturizer
from keras_textclf.text.ngrams import BagFeaturizer
from keras_textclf.text.pieces import PieceFeaturizer
from keras_textclf.text.vocabulary import UNKNOWN
from keras_textclf.transform.surgery import reshaped, tables_of

#: Bytes of a row's key and of its slots in the index.
KEY_BYTES = 17.6
#: Bytes of a file's tokenizer, and of the graph for each input: in general, and for an encoder.
FILE_BYTES, _INPUT_BYTES, _PIECES_BYTES = 180_000, 25_000, 100_000
#: Bytes of the scale of each of a quantised kernel's outputs.
SCALE_BYTES = 12
#: A feature seen n times in training is seen about n minus this in as much new text.
_DISCOUNT = 0.7
#: The rank at which a word that only the pretrained source has counts half as much as its first.
_REACH = 3000
#: A piece that no training text has is judged by how many of this many around it they do have.
_NEIGHBOURS = 200
#: Each input keeps this many rows whatever the size.
_LEAST_ROWS = 32
#: What is left of a bag is scaled up as if it held at least this share of the evidence.
_LEAST_EVIDENCE = 0.4


def estimated_size(model: TextClassifier, quantize: bool) -> int:
    """Of the model's TFLite file, from its weights and vocabularies alone."""
    stored = [weight for weight in model.weights if weight.name != "frequency"]
    size = FILE_BYTES + sum(stored_bytes(weight, quantize) for weight in stored)
    for featurizer in model.featurizers.values():
        size += _PIECES_BYTES if isinstance(featurizer, PieceFeaturizer) else _INPUT_BYTES
        size += getattr(featurizer, "size", 0) * KEY_BYTES
    return int(size)


def stored_bytes(weight: keras.Variable, quantize: bool = True) -> float:
    count = math.prod(weight.shape)
    if not quantize or count < 1024 or len(weight.shape) == 1:
        return 4 * count
    if weight.name == "embeddings":
        return count / 2 if as_four_bits(weight.numpy(), None) else count
    scales = SCALE_BYTES * weight.shape[-1]
    return scales + (count / 2 if as_four_bits(weight.numpy(), 0) else count)


class Pruner:
    """Ranks the rows of all of a model's vocabularies by their worth per byte of an int8 file.

    An encoder's pieces are counted in the texts that the model holds, and in `more`.
    """

    def __init__(self, model: TextClassifier, more: Sequence[str] = ()) -> None:
        def chunks() -> Iterator[Sequence[str]]:
            yield from model.memory.text_chunks()
            yield from in_chunks(more)

        self.model = model
        self.size = estimated_size(model, quantize=True)
        self._worth: dict[str, np.ndarray] = {}
        self._featurizers: dict[str, VocabularyFeaturizer] = {}
        costs = [np.zeros(0)]
        for name, featurizer in model.featurizers.items():
            if isinstance(featurizer, VocabularyFeaturizer) and featurizer.can_be_pruned:
                importance = _importance(model, name, featurizer, chunks)
                self._featurizers[name] = featurizer
                tables = tables_of(model, name)
                cost = KEY_BYTES + sum(min(stored_bytes(t.table) / t.size, t.dim) for t in tables)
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


def _importance(
    model: TextClassifier, name: str, featurizer: VocabularyFeaturizer, chunks: TextChunks
) -> np.ndarray:
    """Each id's share of the harm that losing ids does; infinite for those that must stay."""
    importance = expected_counts(featurizer, chunks)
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


def expected_counts(featurizer: VocabularyFeaturizer, chunks: TextChunks) -> np.ndarray:
    """How often new texts would have each id, if they were as many as the training texts."""
    counts = featurizer.id_counts(chunks)
    # Words that no training text has are in their source's order, the commonest first.
    chances = _REACH / (_REACH + np.cumsum(counts == 0))
    if not isinstance(featurizer, LearnedFeaturizer):
        # A pretrained vocabulary also has stretches of other scripts and of unused places.
        chances = 0.99 * uniform_filter1d(np.float64(counts > 0), _NEIGHBOURS) + 0.01 * chances
    return np.where(counts > 0, counts - _DISCOUNT, (1 - _DISCOUNT) * chances)
