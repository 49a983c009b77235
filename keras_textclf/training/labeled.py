"""Labelled rows as a model trains on them: featurized, and with a target and a weight each."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_textclf.core.network import Network
from keras_textclf.data.corpus import Corpus
from keras_textclf.data.examples import Examples, as_list
from keras_textclf.data.labels import Label
from keras_textclf.data.splits import strata_of
from keras_textclf.errors import InputError
from keras_textclf.heads import Head
from keras_textclf.text.duplicates import Signatures

#: Bytes of a streamed data set's ids that stay in memory; more go to a temporary file.
_STREAM_MEMORY = 32 << 20


@dataclass
class Labeled:
    corpus: Corpus
    head: Head
    targets: np.ndarray
    weights: np.ndarray
    #: The positions of the rows in use.
    rows: np.ndarray
    #: Of rows to score on: each one's labels that the model lacks.
    unseen: list[list[Label]]
    #: A number for each row, which near-duplicates share if they are training data.
    groups: np.ndarray
    #: Where the texts came from, unless arrays or ids were given.
    examples: Examples | None

    @classmethod
    def for_training(
        cls, model: Network, x: Any, y: Any, weights: Any
    ) -> tuple["Labeled", Signatures]:
        """A label that the model lacks is an error."""
        signatures: list[Signatures] = []
        data = cls._read(model, x, y, weights, signatures)
        found = Signatures.joined(signatures) if signatures else data.corpus.signatures()
        data.groups = found.groups(strata_of(data.cells(), len(data)))
        return data, found

    @classmethod
    def for_scoring(cls, model: Network, x: Any, y: Any, weights: Any) -> "Labeled":
        return cls._read(model, x, y, weights, None)

    @classmethod
    def _read(
        cls, model: Network, x: Any, y: Any, weights: Any, signatures: list[Signatures] | None
    ) -> "Labeled":
        """From `Examples`, or from what users give `fit`: the arrays of `tokenize` too."""
        head, strict = model.head, signatures is not None
        arrays = model.as_inputs(x) if isinstance(x, Mapping) else None
        if arrays is not None:  # Blank texts stand in for them while the labels are checked.
            x = [""] * len(next(iter(arrays.values())))
        examples = (
            x if isinstance(x, Examples) else Examples(x, y, model.takes_ids, model.text_columns)
        )
        corpus = Corpus(model.featurizers, _STREAM_MEMORY if examples.streamed else np.inf)
        targets, unseen, count = [], [], 0
        for texts, labels in examples.blocks():
            targets.append(head.encode(labels, strict, count))
            count += len(texts)
            if not strict:
                unseen += head.unseen(labels)
            if arrays is None:
                corpus.add(texts, None if model.takes_ids else signatures)
        corpus = corpus.close() if arrays is None else Corpus.of_arrays(arrays)
        weights = _sample_weights(weights, count)
        rows = np.arange(count)
        source = examples if arrays is None and not model.takes_ids else None
        return cls(corpus, head, np.concatenate(targets), weights, rows, unseen, rows, source)

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, rows: np.ndarray) -> "Labeled":
        return dataclasses.replace(self, rows=rows)

    def without(self, rows: np.ndarray) -> "Labeled":
        return self.only(np.setdiff1d(self.rows, rows, assume_unique=True))

    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        return self.head.cells(self.head.harden(self.targets))

    def weighted(self, class_weight: Any) -> "Labeled":
        """With each row's weight times that of its heaviest label."""
        by_label = _label_weights(class_weight, self.head, self.head.counts(self.targets))
        rows, columns = self.cells()
        factors = np.ones_like(self.weights)
        factors[rows] = 0
        np.maximum.at(factors, rows, by_label[columns])
        return dataclasses.replace(self, weights=self.weights * factors)

    def label_shares(self) -> np.ndarray:
        """Each label's share of the rows' weight, kept off 0 and 1 by half a row."""
        rows, columns = self.cells()
        weights = self.weights / (self.weights.mean() or 1)
        totals = np.bincount(columns, weights[rows], len(self.head.names))
        return (totals + 0.5) / (len(weights) + 1)

    def rare_shares(self) -> np.ndarray:
        """The share of the rows that each rare label has, and zero for the other labels."""
        counts = self.head.counts(self.targets)
        return np.where(self.head.rare_labels(counts), counts / len(self.targets), 0)

    def targets_for(self, loss: Any, rows: np.ndarray) -> np.ndarray:
        """Targets in the form that this compiled loss takes."""
        name = getattr(loss, "__name__", None) or getattr(loss, "name", loss)
        if "sparse" in f"{name} {type(loss).__name__}".lower():
            return self.head.harden(self.targets[rows]).astype(np.int32)
        return self.head.dense(self.targets[rows])


def _sample_weights(given: Any, count: int) -> np.ndarray:
    if given is None:
        return np.ones(count, np.float32)
    weights = np.asarray(as_list(given, "sample_weight"), np.float32)
    if weights.shape != (count,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {count} texts.")
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise InputError(f"sample_weight[{bad[0]}] is {weights[bad[0]]}; it must be 0 or more.")
    return weights


def _label_weights(given: Any, head: Head, counts: np.ndarray) -> np.ndarray:
    weights = np.ones(len(counts), np.float32)
    if isinstance(given, Mapping):
        for label, weight in given.items():
            weights[head.column(label, "A key of class_weight")] = weight
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError("class_weight must hold numbers that are 0 or more.")
    elif given == "balanced":
        counts = np.maximum(counts, 1)
        weights[:] = counts.mean() / counts
    elif given is not None:
        raise InputError(f'class_weight is {given!r}; give a dict by label, or "balanced".')
    return weights
