"""Tuned PyTorch with word vectors that start as ours do, from the texts and their label counts."""

from itertools import chain

import numpy as np

from keras_textclf.data.batches import distinct_ids
from keras_textclf.pretrained.latent import latent_vectors, pair_counts
from keras_textclf.text.words import stem_numbers
from keras_textclf.training.label_counts import LabelCounts, label_axes
from tools.speed.sides import inputs
from tools.speed.sides.inputs import Ids
from tools.speed.sides.tuned_torch import TunedTorch, tensors

#: The sizes of the random, latent and counted parts of a vector, in units of the network's `scale`.
NOISE, LATENT, COUNTED = 0.2, 1.6, 0.8
_TOKENS_AT_A_TIME = 32_768


class StartedTorch(TunedTorch):
    def _start(self, ids: Ids, used: int) -> None:
        words, table, seed = self.tokenizer.words, self.net.table, self.run.seed
        scale, dim = self.net.scale * self.net.start_gain, table.embedding_dim
        owners = np.repeat(np.arange(len(ids)), list(map(len, ids)))
        counts = pair_counts(owners, np.fromiter(chain(*ids), np.int32), (len(ids), len(words)))
        latent = latent_vectors(words, [counts], len(owners), dim, seed)
        axes = label_axes(len(self.names), dim, COUNTED * scale, seed)
        targets = np.eye(len(self.names), dtype=np.float32)[self.y]
        blocks = inputs.by_length(ids[:used], _TOKENS_AT_A_TIME)
        padded = ((rows, inputs.pad(ids, rows)[0]) for rows in blocks)
        self.counts = LabelCounts(stem_numbers(words), axes, targets.__getitem__, padded)
        self._scratch = np.empty(len(words), np.int32)
        table.weight.data *= NOISE * self.net.start_gain
        table.weight.data += tensors(LATENT * scale * latent + self.counts.ratios @ axes)[0]

    def _backward(self, rows: np.ndarray, padded: np.ndarray, lengths: np.ndarray) -> None:
        ids, index = distinct_ids(padded, self._scratch)
        offsets, places = tensors(self.counts.offsets(rows, ids, index), index)
        self.net.offsets = offsets[places]
        super()._backward(rows, padded, lengths)
