"""The weighted average of a text's feature vectors."""

import numpy as np
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.layers.lookup import Shape, Table, Weightless, register


@register
class FeatureWeights(Table):
    """Each feature's fixed weight: the rarer, the greater."""

    def set_counts(self, counts: np.ndarray) -> None:
        weights = np.log(1 + counts.max() / np.maximum(counts, 1))
        weights[:2] = 0, weights.min()  # Padding, and the unknown word.
        self.table.assign(weights[:, None])


@register
class WeightedBag(Weightless):
    """The sum of `weights * rows` over a text, divided by the L2 norm of its weights.

    `weights` is [rows, 1], and zero for padding.
    """

    def call(self, rows: Tensor, weights: Tensor, index: Tensor) -> Tensor:
        index = ops.reshape(index, (ops.shape(index)[0], -1))
        norm = ops.rsqrt(kernels.gather_sum(weights * weights, index) + 1e-4)
        return kernels.gather_sum(rows * weights, index) * norm

    def compute_output_shape(
        self, rows_shape: Shape, weights_shape: Shape, index_shape: Shape
    ) -> Shape:
        return (index_shape[0], rows_shape[-1])
