"""The weighted average of a text's feature vectors."""

from typing import Any

import numpy as np
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.layers.base import Shape, Weightless, register
from keras_textclf.layers.lookup import Table
from keras_textclf.text.vocabulary import UNKNOWN


@register
class FeatureWeights(Table):
    """Each feature's fixed weight: the rarer, the greater."""

    def set_counts(self, counts: np.ndarray) -> None:
        weights = np.log(1 + counts.max() / np.maximum(counts, 1))
        weights[:2] = 0, weights.min()  # Padding, and the unknown word.
        self.table.assign(weights[:, None])


@register
class WeightedBag(Weightless):
    """The sum of `weights * vectors` over a text, divided by the L2 norm of its weights.

    `weights` is [vectors, 1], and `ids` is [batch, time, features]. Features that the vocabulary
    lacks count in the norm with `missing_weight`, so an unfamiliar text gets a less certain answer.
    """

    def __init__(self, missing_weight: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.missing_weight = missing_weight

    def call(self, vectors: Tensor, weights: Tensor, index: Tensor, ids: Tensor) -> Tensor:
        flat = (ops.shape(index)[0], -1)
        index = ops.reshape(index, flat)
        tokens = ops.sum(ops.minimum(ids[:, :, 0], 1), axis=1, keepdims=True)
        known = ops.sum(ops.cast(ops.reshape(ids, flat) > UNKNOWN, "int32"), axis=1, keepdims=True)
        missing = ops.cast(ops.maximum(tokens * ids.shape[2] - known, 0), vectors.dtype)
        squares = kernels.gather_sum(weights * weights, index) + missing * self.missing_weight**2
        return kernels.gather_sum(vectors * weights, index) * ops.rsqrt(squares + 1e-4)

    def compute_output_shape(
        self, vectors_shape: Shape, weights_shape: Shape, index_shape: Shape, ids_shape: Shape
    ) -> Shape:
        return (index_shape[0], vectors_shape[-1])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "missing_weight": self.missing_weight}
