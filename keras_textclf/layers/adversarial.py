"""The two layers that adversarial training (Miyato et al. 2017) adds to a graph."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.layers.base import Shape, Weightless, given_to, register
from keras_textclf.layers.lookup import Table
from keras_textclf.layers.seeds import next_seed

#: To keep a step's cost flat, the statistics come from this many of the commonest words, and as
#: many again that stand in for the rest.
_COUNTED_WORDS = 1024


@register
class NormalizedTable(Table):
    """Vectors with zero mean and unit variance under the words' frequencies, so that training
    cannot outgrow a perturbation. Like batch normalisation, it renews its statistics as it goes."""

    def build(self, ids_shape: Shape) -> None:
        super().build(ids_shape)
        fixed: dict[str, Any] = {"trainable": False, "autocast": False, "initializer": "ones"}
        self.frequency = self.add_weight(name="frequency", shape=(self.size, 1), **fixed)
        self.mean = self.add_weight(name="mean", shape=(self.dim,), **fixed)
        self.inverse_deviation = self.add_weight(name="inverse", shape=(self.dim,), **fixed)

    def set_counts(self, counts: np.ndarray) -> None:
        self.frequency.assign(counts[:, None])
        self.measure()

    def measure(self, step: Tensor = 0) -> None:
        """Renew the statistics: at each of the first steps, and then at every tenth."""
        stride = max(self.size // _COUNTED_WORDS - 1, 1)
        counted = np.r_[: min(self.size, _COUNTED_WORDS), _COUNTED_WORDS : self.size : stride]
        represented = np.diff(counted, append=self.size).astype("float32")[:, None]

        def fresh() -> tuple[Tensor, Tensor]:
            ids = ops.convert_to_tensor(counted, "int32")
            vectors = kernels.gather(self.table, ids)
            share = ops.multiply(kernels.gather(self.frequency, ids), represented)
            share = ops.transpose(share / ops.sum(share))
            mean = ops.matmul(share, vectors)[0]
            variance = ops.matmul(share, ops.square(vectors))[0] - ops.square(mean)
            return ops.stop_gradient(mean), ops.stop_gradient(ops.rsqrt(ops.relu(variance) + 1e-8))

        held = tuple(map(ops.convert_to_tensor, (self.mean, self.inverse_deviation)))
        mean, inverse = ops.cond(ops.logical_or(step < 50, step % 10 == 0), fresh, lambda: held)
        self.mean.assign(mean)
        self.inverse_deviation.assign(inverse)

    def call(self, ids: Tensor) -> Tensor:
        vectors = (ops.cast(super().call(ids), "float32") - self.mean) * self.inverse_deviation
        return ops.cast(vectors, self.compute_dtype)


@register
class Perturbation(Weightless):
    """Passes (vectors, index) on, unless the training step gives it a shift for each position.
    There is then no index, as in `Tokens.of`."""

    def __init__(self, epsilon: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = epsilon
        self.seeds = keras.random.SeedGenerator(next_seed())

    def call(self, vectors: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        if (shift := given_to(self)) is None:
            return vectors, index
        return kernels.gather(vectors, index) + ops.cast(shift, vectors.dtype), None

    def compute_output_spec(self, vectors: Any, index: Any) -> tuple[keras.KerasTensor, ...]:
        return tuple(keras.KerasTensor(x.shape, x.dtype) for x in (vectors, index))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "epsilon": self.epsilon}
