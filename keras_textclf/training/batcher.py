"""The batches that a model trains on."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from keras_textclf.backend import kernels
from keras_textclf.backend.cluster import place
from keras_textclf.core.network import Network
from keras_textclf.data.batches import distinct_ids, training_batches
from keras_textclf.data.corpus import Arrays, Corpus
from keras_textclf.errors import InputError
from keras_textclf.layers.base import layers_of, source_of
from keras_textclf.layers.lookup import Distinct
from keras_textclf.training.adversarial import UNLABELED
from keras_textclf.training.counted_table import OFFSETS, WORDS
from keras_textclf.training.label_counts import LabelCounts
from keras_textclf.training.labeled import Labeled

#: A compilation is worth it if it saves each epoch this many batches of `predict_tokens`.
_BATCHES_PER_COMPILATION = 4


class Batcher:
    """Makes the batches of any epoch; they depend on the seed and the epoch's number alone."""

    def __init__(
        self, model: Network, data: Labeled, size: int, shuffle: bool, unlabeled: list[str] | None
    ) -> None:
        self.place = place()
        size += -size % self.place.devices
        self.model, self.data, self.size, self.shuffle = model, data, size, shuffle
        names = [source_of(model, layer).name for layer in layers_of(model, Distinct)]
        self._scratch = {
            name: np.empty(getattr(model.featurizers[name], "size", 0), np.int32)
            for name in names
            if name in data.corpus.stores
        }
        self._distinct_sizes: dict[Any, int] = {}
        #: Those of its rows, if the word vectors hold them.
        self.counts: LabelCounts | None = None
        self._widths = None
        if kernels.static_shapes:
            worth = _BATCHES_PER_COMPILATION * model.recipe.predict_tokens
            self._widths = data.corpus.widths(data.rows, worth)
        if unlabeled and self.place.processes > 1:
            raise InputError("unlabeled= texts cannot be trained on by several processes.")
        self._unlabeled = Corpus.of(model.featurizers, unlabeled) if unlabeled else None

    @property
    def steps(self) -> int:
        return -(-len(self.data) // self.size)

    def of(self, data: Labeled) -> "Batcher":
        """The same for other rows of the same data."""
        batcher = copy.copy(self)
        batcher.data = data
        return batcher

    def shuffling(self, rows: np.ndarray) -> "Batcher":
        """For these rows, which may repeat, in a random order."""
        batcher = self.of(self.data.only(rows))
        batcher.shuffle = True
        return batcher

    def epoch(self, number: int) -> Iterator[tuple[Arrays, np.ndarray, np.ndarray]]:
        data, random = self.data, np.random.default_rng([self.model.description.seed, number])
        order = random if self.shuffle else None
        for rows in training_batches(data.rows, data.corpus.lengths, self.size, order):
            weights = data.weights[rows]
            if kernels.static_shapes:
                weights = np.pad(weights, (0, self.size - len(rows)))
                rows = np.resize(rows, self.size)
            mine = slice(self.place.rank, None, self.place.processes)
            x = self._inputs(rows[mine], rows if self.place.processes > 1 else (), random)
            yield x, data.targets_for(self.model.loss, rows[mine]), weights[mine]

    def _inputs(self, rows: np.ndarray, peers: Any, random: np.random.Generator) -> Arrays:
        corpus = self.data.corpus
        x = corpus.arrays(rows, self._widths, peers)
        if self._unlabeled is not None:
            x = self._with_unlabeled(x, self._unlabeled, random)
        for name, featurizer in corpus.featurizers.items():
            x[name] = featurizer.drop_words(x[name], random)
        for name, scratch in self._scratch.items():
            distinct, index = distinct_ids(x[name], scratch)
            if kernels.static_shapes:
                size = self._room(name, index, len(distinct))
                distinct = np.pad(distinct, (0, size - len(distinct)))
            if name == WORDS and self.counts is not None:
                once = np.unique(rows, return_index=True)[1]
                x[OFFSETS] = self.counts.offsets(rows[once], distinct, index[once])
            index += self.place.rank * len(distinct)  # The processes' ids are laid end to end.
            x[f"{name}/distinct"], x[f"{name}/index"] = distinct, index
        return x

    def _room(self, name: str, index: np.ndarray, needed: int) -> int:
        """A size for the distinct ids: one for each batch length, until a batch outgrows it."""
        if self.place.processes > 1:  # They must all pick the same.
            return index.size
        key = (name, index.shape)
        if needed > self._distinct_sizes.get(key, 0):
            size = max(needed * 5 // 4, self._fullest(name, *index.shape[:2]) * 11 // 10) + 16
            self._distinct_sizes[key] = size + -size % self.place.devices
        return self._distinct_sizes[key]

    def _fullest(self, name: str, count: int, width: int) -> int:
        """The distinct ids of the `count` longest rows that fit `width`."""
        corpus = self.data.corpus
        lengths = np.minimum(corpus.stores[name].lengths, corpus.featurizers[name].max_length)
        rows = np.argsort(np.where(lengths <= width, lengths, -1), kind="stable")[-count:]
        return len(np.unique(corpus.arrays(rows)[name][:, :width]))

    def _with_unlabeled(self, x: Arrays, pool: Corpus, random: np.random.Generator) -> Arrays:
        """The batch, then as many unlabelled texts, cut or padded to its length."""
        ((name, ids),) = x.items()
        drawn = pool.arrays(random.integers(len(pool.lengths), size=len(ids)))[name]
        drawn = np.pad(drawn, [(0, 0), (0, ids.shape[1])])[:, : ids.shape[1]]
        return {name: np.concatenate([ids, drawn]), UNLABELED: np.ones(len(ids), np.int32)}
