"""Labelled rows as a model trains on them: featurized, weighted and batched."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_textclf.backend import kernels
from keras_textclf.data.batches import distinct_ids, round_up, training_batches
from keras_textclf.data.corpus import Arrays, Corpus
from keras_textclf.data.examples import Examples, as_list
from keras_textclf.data.labels import LabelSet
from keras_textclf.data.splits import label_counts
from keras_textclf.errors import InputError
from keras_textclf.evaluation.decisions import as_flags
from keras_textclf.layers.lookup import Distinct
from keras_textclf.training.adversarial import UNLABELED
from keras_textclf.training.cluster import place
from keras_textclf.training.step import FROZEN, layers_of, source_of

#: Bytes of a streamed data set's ids that stay in memory; more go to a temporary file.
_STREAM_MEMORY = 32 << 20
#: A label is weighted up by default once the commonest has this many times its rows.
_SKEW, _HEAVIEST = 20, 8


@dataclass
class Labeled:
    corpus: Corpus
    labels: LabelSet
    targets: np.ndarray
    weights: np.ndarray
    keys: np.ndarray  # Equal for duplicate texts.
    rows: np.ndarray  # The rows in use.
    unseen: list[list[Any]]  # Unless read strictly: each row's labels that the model lacks.

    @classmethod
    def read(cls, model: Any, x: Any, y: Any, weights: Any, strict: bool = True) -> "Labeled":
        """From `Examples`, or from what users give `fit`: the arrays of `tokenize` too."""
        labels: LabelSet = model.parts.labels
        keys: list[np.ndarray] = []
        targets, unseen, rows = [], [], 0
        arrays = model.as_inputs(x) if isinstance(x, Mapping) else None
        if arrays is not None:  # Blank texts stand in for them while the labels are checked.
            x = [""] * len(next(iter(arrays.values())))
        examples = x if isinstance(x, Examples) else Examples(x, y, model.takes_ids)
        corpus = Corpus(model.featurizers, _STREAM_MEMORY if examples.streamed else np.inf)
        for texts, given in examples.blocks():
            targets.append(labels.encode(given, strict, rows))
            unseen += [] if strict else labels.unseen(given)
            if arrays is None:
                corpus.add(texts, keys)
            rows += len(texts)
        corpus = corpus.close() if arrays is None else Corpus.of_arrays(arrays, keys)
        every = np.concatenate(targets), _sample_weights(weights, rows), np.concatenate(keys)
        return cls(corpus, labels, *every, np.arange(rows), unseen)

    def only(self, rows: np.ndarray) -> "Labeled":
        return dataclasses.replace(self, rows=rows)

    def weighted(self, class_weight: Any) -> "Labeled":
        """With each row's weight times its label's; for multi-label, its heaviest label's."""
        hard = self.labels.harden(self.targets)
        by_label = _label_weights(class_weight, self.labels, hard[self.rows])
        if hard.ndim == 1:
            factors = by_label[hard]
        else:
            factors = np.where(hard.any(axis=1), (hard * by_label).max(axis=1), np.float32(1))
        return dataclasses.replace(self, weights=self.weights * factors)

    def rare_shares(self) -> np.ndarray:
        """The share of the rows that each very rare label has, and zero for the other labels."""
        counts = label_counts(self.labels.harden(self.targets), len(self.labels.names))
        return counts / len(self.targets) * (counts * _SKEW < counts.max())

    def targets_for(self, model: Any, rows: np.ndarray) -> np.ndarray:
        """Targets in the form that the model's compiled loss takes."""
        targets = self.targets[rows]
        loss = getattr(model.loss, "__name__", None) or getattr(model.loss, "name", model.loss)
        if "sparse" in f"{loss} {type(model.loss).__name__}".lower():
            return self.labels.harden(targets).astype(np.int32)
        if targets.ndim == 1:
            targets = as_flags(targets, len(self.labels.names))
        return targets.astype(np.float32)


def _sample_weights(given: Any, rows: int) -> np.ndarray:
    if given is None:
        return np.ones(rows, np.float32)
    weights = np.asarray(as_list(given, "sample_weight"), np.float32)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {rows} texts.")
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise InputError(f"sample_weight[{bad[0]}] is {weights[bad[0]]}; it must be 0 or more.")
    return weights


def _label_weights(given: Any, labels: LabelSet, targets: np.ndarray) -> np.ndarray:
    counts = np.maximum(label_counts(targets, len(labels.names)), 1)
    weights = np.ones(len(counts), np.float32)
    if isinstance(given, Mapping):
        for label, weight in given.items():
            weights[labels.column(label, "A key of class_weight")] = weight
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError("class_weight must hold numbers that are 0 or more.")
    elif given == "balanced":
        weights[:] = counts.mean() / counts
    elif given is not None:
        raise InputError(f'class_weight is {given!r}; give a dict by label, or "balanced".')
    elif not labels.multi_label:  # There, each label's threshold deals with skew.
        weights[:] = np.clip((counts.max() / counts / _SKEW) ** 2, 1, _HEAVIEST)
    return weights


class Batcher:
    """Makes the batches of any epoch; they depend on the seed and the epoch's number alone."""

    def __init__(self, model: Any, data: Labeled, size: int, shuffle: bool) -> None:
        self.place = place()
        size += -size % self.place.devices
        self.model, self.data, self.size, self.shuffle = model, data, size, shuffle
        self.steps = -(-len(data.rows) // size)
        names = [source_of(layer).name for layer in layers_of(model, Distinct)]
        self._scratch = {
            name: np.empty(model.featurizers[name].size, np.int32)
            for name in ([] if FROZEN in data.corpus.stores else names)
        }
        self._distinct_sizes: dict[Any, int] = {}
        unlabeled = model.parts.unlabeled
        if unlabeled and self.place.processes > 1:
            raise InputError("unlabeled= texts cannot be trained on by several processes.")
        self._unlabeled = Corpus.of(model.featurizers, unlabeled) if unlabeled else None

    def batches(self, epochs: Iterable[int]) -> Iterator[tuple[Arrays, np.ndarray, np.ndarray]]:
        data = self.data
        for epoch in epochs:
            random = np.random.default_rng([self.model.parts.seed, epoch])
            order = random if self.shuffle else None
            for rows in training_batches(data.rows, data.corpus.lengths, self.size, order):
                weights = data.weights[rows]
                if kernels.static_shapes:
                    weights = np.pad(weights, (0, self.size - len(rows)))
                    rows = np.resize(rows, self.size)
                mine = slice(self.place.rank, None, self.place.processes)
                x = self._inputs(rows[mine], rows if self.place.processes > 1 else (), random)
                yield x, data.targets_for(self.model, rows[mine]), weights[mine]

    def _inputs(self, rows: np.ndarray, peers: Any, random: np.random.Generator) -> Arrays:
        corpus = self.data.corpus
        x = corpus.arrays(rows, kernels.static_shapes, peers)
        if self._unlabeled is not None:
            x = self._with_unlabeled(x, self._unlabeled, random)
        for name, featurizer in corpus.featurizers.items():
            x[name] = featurizer.hide_words(x[name], random)
        for name, scratch in self._scratch.items():
            distinct, index = distinct_ids(x[name], scratch)
            if kernels.static_shapes:
                size = self._room(name, index, len(distinct))
                distinct = np.pad(distinct, (0, size - len(distinct)))
                index += self.place.rank * size  # The processes' distinct ids are laid end to end.
            x[f"{name}/distinct"], x[f"{name}/index"] = distinct, index
        return x

    def _room(self, name: str, index: np.ndarray, needed: int) -> int:
        """A size for the distinct ids: one for each batch length, until a batch outgrows it."""
        if self.place.processes > 1:  # They must all pick the same.
            return index.size
        key = (name, index.shape)
        if needed > self._distinct_sizes.get(key, 0):
            self._distinct_sizes[key] = round_up(needed * 5 // 4, 64)
        return self._distinct_sizes[key] + -self._distinct_sizes[key] % self.place.devices

    def _with_unlabeled(self, x: Arrays, pool: Corpus, random: np.random.Generator) -> Arrays:
        """The batch, then as many unlabelled texts, cut or padded to its length."""
        ((name, ids),) = x.items()
        drawn = pool.arrays(random.integers(len(pool.lengths), size=len(ids)))[name]
        drawn = np.pad(drawn, [(0, 0), (0, ids.shape[1])])[:, : ids.shape[1]]
        return {name: np.concatenate([ids, drawn]), UNLABELED: np.ones(len(ids), np.int32)}
