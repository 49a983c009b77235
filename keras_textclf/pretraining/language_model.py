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


def _statistics(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each feature's mean over the words, and the factor that gives it a deviation of a half."""
    mean = ops.mean(x, axis=0)
    return mean, 0.5 * ops.rsqrt(ops.mean(ops.square(x - mean), axis=0) + 0.01)


class _NormalizedBiLM(BiLM):
    """The inputs of its dense layers are normalised over the batch's words.

    Words share most of their bytes, Chinese ones above all. Left in, that common part drives the
    early steps, and the model long stays near what word counts alone would predict.
    """

    def _dense(self, x: Tensor, group: str, name: str) -> Tensor:
        mean, factor = _statistics(x)
        return super()._dense((x - mean) * factor, group, name)


class _SettledBiLM(BiLM):
    """A plain biLM that can take over from a normalised one."""

    _settling = False

    def take_over(self, learner: _NormalizedBiLM, words: np.ndarray) -> None:
        """Copy its weights, and fold into them the statistics that it would find for `words`."""
        self.set_weights(learner.get_weights())
        self._settling = True
        self._encode_words(ops.convert_to_tensor(words))
        self._settling = False

    def _dense(self, x: Tensor, group: str, name: str) -> Tensor:
        if self._settling:
            kernel, bias = self.parts[f"{group}/W_{name}"], self.parts[f"{group}/b_{name}"]
            mean, factor = _statistics(x)
            kernel.assign(ops.multiply(kernel, factor[:, None]))
            bias.assign_sub(ops.matmul(mean[None], kernel)[0])
        return super()._dense(x, group, name)


class LanguageModel(keras.Model):
    """Maps one of `Batches` to the sum of its predictions' losses, and their number.

    The two directions share the character encoder and the softmax, as in the paper. Training
    changes `learner`; `settle` brings `bilm`, which is scored and saved, up to date with it.
    """

    def __init__(self, size: Size, frequencies: np.ndarray) -> None:
        super().__init__()
        dim = size.projection_dim
        shape: dict[str, Any] = {"filters": size.filters, "highways": 1, "units": size.units}
        self.learner = _NormalizedBiLM(projection_dim=dim, **shape)
        self.bilm = _SettledBiLM(projection_dim=dim, trainable=False, **shape)
        self.learner.build(None)
        self.bilm.build(None)
        characters, gate = (self.learner.parts[n] for n in ("char_embed", "CNN_high_0/b_carry"))
        characters.assign(initializer("random_uniform", minval=-1, maxval=1)(characters.shape))
        gate.assign(ops.full(gate.shape, _GATE_BIAS))
        start = initializer("random_normal", stddev=dim**-0.5)
        self.vectors = self.add_weight((len(frequencies), dim), start, name="vectors")
        self.bias = self.add_weight((len(frequencies),), "zeros", name="bias")
        self.bias.assign(np.log(frequencies))
        self.built = True
        optimizer = keras.optimizers.Adam(size.learning_rate, beta_2=0.99, global_clipnorm=1.0)
        self.compile(optimizer, jit_compile=kernels.static_shapes)
        optimizer.build(self.trainable_variables)

    def settle(self, typical_words: np.ndarray) -> None:
        self.bilm.take_over(self.learner, typical_words)

    def call(self, batch: dict[str, Tensor], training: bool = False) -> Tensor:
        bilm = self.learner if training else self.bilm
        ids = batch["ids"]
        mask = ops.cast(ops.not_equal(ids, PAD), "int32")
        forward, backward = bilm.read(batch["words"], batch["index"], mask)
        states = ops.concatenate([forward[-1], backward[-1]], axis=0)
        # Each direction predicts every word of a passage, and then `PAD` for its end.
        targets = ops.concatenate([ids, ops.zeros_like(ids[:1]), ops.zeros_like(ids[:1]), ids], 0)
        counted = ops.cast(ops.concatenate([mask[:1], mask, mask[:1], mask], axis=0), "float32")
        losses = self._cross_entropies(
            ops.reshape(states, (-1, bilm.projection_dim)),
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
