"""From a masked sequence to one vector. An empty text gives zeros."""

from typing import Any

import keras
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.layers.base import Masked, Shape, Weightless, register
from keras_textclf.layers.lookup import as_indexed, last_places
from keras_textclf.layers.seeds import initializer


def _ones(mask: Tensor, like: Tensor) -> Tensor:
    return ops.cast(mask, like.dtype)[..., None]


@register
class MeanOverTime(Weightless):
    def call(self, x: Tensor, mask: Tensor) -> Tensor:
        weights = _ones(mask, x)
        return ops.sum(x * weights, axis=1) / ops.maximum(ops.sum(weights, axis=1), 1)

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return (x_shape[0], x_shape[-1])


@register
class MaxOverTime(Weightless):
    """Padding counts as zeros."""

    def call(self, x: Tensor, mask: Tensor) -> Tensor:
        return ops.max(x * _ones(mask, x), axis=1)

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return (x_shape[0], x_shape[-1])


@register
class ProjectedMaxPool(Masked):
    """`Dense(units, activation="tanh")` on `x` beside `vectors[index]`, then the maximum."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, x_shape: Shape, vectors_shape: Shape) -> None:
        shape = ((x_shape[-1] or 0) + (vectors_shape[-1] or 0), self.units)
        self.kernel = self.add_weight(name="kernel", shape=shape, initializer=initializer())
        self.bias = self.add_weight(name="bias", shape=(self.units,), initializer="zeros")

    def call(
        self, x: Tensor, mask: Tensor, vectors: Tensor, index: Tensor, training: bool = False
    ) -> Tensor:
        # tanh and the bias keep the order of a column's values, so they can follow the maximum.
        flat, places = as_indexed(x)
        projected = ops.matmul(flat, self.kernel[: x.shape[-1]])
        words = ops.matmul(vectors, self.kernel[x.shape[-1] :])
        projected += kernels.gather(words, ops.reshape(index, (-1,)))
        scores = kernels.gather(
            ops.stop_gradient(projected) if training else projected,
            ops.where(mask, places, places[:, :1]),
        )
        if training:
            winners = kernels.argmax_over_time(scores) + places[:, :1]
            cells = winners * self.units + ops.arange(self.units, dtype="int32")
            best = kernels.gather(ops.reshape(projected, (-1,)), cells)
        else:
            best = ops.max(scores, axis=1)
        return ops.tanh(best + self.bias) * _ones(mask, x)[:, 0]

    def compute_output_spec(self, x: Any, *_: Any, **__: Any) -> Tensor:
        return keras.KerasTensor((x.shape[0], self.units), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}


@register
class FinalStates(Weightless):
    """The forward direction's last output and the backward direction's first, side by side."""

    def call(self, forward: Tensor, backward: Tensor, mask: Tensor) -> Tensor:
        vectors, places = as_indexed(forward)
        last = kernels.gather(vectors, last_places(mask, places)[:, 0])
        return ops.concatenate([last, backward[:, 0]], axis=-1)

    def compute_output_shape(self, forward_shape: Shape, backward_shape: Shape) -> Shape:
        return (forward_shape[0], 2 * (forward_shape[-1] or 0))


@register
class AttentionPooling(Masked):
    """Zhou et al. 2016: `tanh(sum(a * x))`, and `a`, which is `softmax(tanh(x) @ query)`."""

    def build(self, x_shape: Shape) -> None:
        self.query = self.add_weight(name="query", shape=(x_shape[-1], 1), initializer="zeros")

    def call(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        scores = ops.matmul(ops.reshape(ops.tanh(x), (-1, x.shape[-1])), self.query)
        kept = ops.cast(mask, x.dtype)
        weights = ops.softmax(ops.reshape(scores, ops.shape(mask)) + (kept - 1) * 1e4) * kept
        return ops.tanh(ops.matmul(weights[:, None], x)[:, 0]), weights

    def compute_output_shape(self, x_shape: Shape) -> tuple[Shape, Shape]:
        return (x_shape[0], x_shape[-1]), x_shape[:2]
