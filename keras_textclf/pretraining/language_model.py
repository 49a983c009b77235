"""A biLM with the softmax that trains it: each direction predicts the word that it reads next."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.layers.bilm import BiLM
from keras_textclf.layers.seeds import initializer
from keras_textclf.pretraining.sizes import Size
from keras_textclf.text.vocabulary import PAD

_GATE_BIAS, _EXCLUDED = -2.0, -1e4


class LanguageModel(keras.Model):
    """Maps one of `Batches` to the sum of its predictions' losses, and their number.

    The two directions share the character encoder and the softmax, as in the paper.
    """

    def __init__(self, size: Size, frequencies: np.ndarray) -> None:
        super().__init__()
        dim = size.projection_dim
        self.bilm = BiLM(filters=size.filters, highways=1, projection_dim=dim, units=size.units)
        self.bilm.build(None)
        characters, gate = self.bilm.parts["char_embed"], self.bilm.parts["CNN_high_0/b_carry"]
        characters.assign(initializer("random_uniform", minval=-1, maxval=1)(characters.shape))
        gate.assign(ops.full(gate.shape, _GATE_BIAS))
        start = initializer("random_normal", stddev=0.02)
        self.vectors = self.add_weight((len(frequencies), dim), start, name="vectors")
        self.bias = self.add_weight((len(frequencies),), "zeros", name="bias")
        self.bias.assign(np.log(frequencies))
        self.built = True
        optimizer = keras.optimizers.Adam(size.learning_rate, beta_2=0.99, global_clipnorm=1.0)
        self.compile(optimizer, jit_compile=kernels.static_shapes)
        optimizer.build(self.trainable_variables)

    def call(self, batch: dict[str, Tensor]) -> Tensor:
        ids = batch["ids"]
        mask = ops.cast(ops.not_equal(ids, PAD), "int32")
        forward, backward = self.bilm.read(batch["words"], batch["index"], mask)
        states = ops.concatenate([forward[-1], backward[-1]], axis=0)
        # Each direction predicts every word of a passage, and then `PAD` for its end.
        targets = ops.concatenate([ids, ops.zeros_like(ids[:1]), ops.zeros_like(ids[:1]), ids], 0)
        counted = ops.cast(ops.concatenate([mask[:1], mask, mask[:1], mask], axis=0), "float32")
        losses = self._cross_entropies(
            ops.reshape(states, (-1, self.bilm.projection_dim)),
            ops.reshape(targets, (-1,)),
            batch["candidates"],
            batch["offsets"],
        )
        return ops.stack([ops.sum(losses * ops.reshape(counted, (-1,))), ops.sum(counted)])

    def _cross_entropies(
        self, states: Tensor, targets: Tensor, candidates: Tensor, offsets: Tensor
    ) -> Tensor:
        """A sampled softmax (Jean et al. 2015). `offsets` are the logarithms of how often each
        candidate is expected in the sample, so that it stands for the words that were not drawn."""
        right = ops.sum(states * kernels.gather(self.vectors, targets), axis=1)
        right += kernels.gather(self.bias, targets)
        wrong = ops.matmul(states, ops.transpose(kernels.gather(self.vectors, candidates)))
        wrong += kernels.gather(self.bias, candidates) - offsets
        wrong = ops.where(ops.equal(targets[:, None], candidates), _EXCLUDED, wrong)
        return ops.softplus(ops.logsumexp(wrong, axis=1) - right)

    def compute_loss(self, x: Any, y: Any, y_pred: Tensor, *_: Any, **__: Any) -> Tensor:
        return y_pred[0] / ops.maximum(y_pred[1], 1)
