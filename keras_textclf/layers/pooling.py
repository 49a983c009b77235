"""From a masked sequence to one vector. An empty text gives zeros."""

from typing import Any

import keras
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.layers.lookup import Shape, Weightless, as_rows, register


def _ones(keep: Tensor, like: Tensor) -> Tensor:
    return ops.cast(keep, like.dtype)[..., None]


@register
class MeanOverTime(Weightless):
    def call(self, x: Tensor, keep: Tensor) -> Tensor:
        weights = _ones(keep, x)
        return ops.sum(x * weights, axis=1) / ops.maximum(ops.sum(weights, axis=1), 1)

    def compute_output_shape(self, x_shape: Shape, keep_shape: Shape) -> Shape:
        return (x_shape[0], x_shape[-1])


@register
class ProjectedMaxPool(keras.Layer):
    """`Dense(units, activation="tanh")`, then the maximum over time.

    With `rows` and `index`, the input is `x` and `rows[index]` side by side.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, x_shape: Shape, rows_shape: Shape | None = None) -> None:
        shape = (sum(given[-1] or 0 for given in (x_shape, rows_shape) if given), self.units)
        self.kernel = self.add_weight(name="kernel", shape=shape, initializer="glorot_uniform")
        self.bias = self.add_weight(name="bias", shape=(self.units,), initializer="zeros")

    def call(
        self,
        x: Tensor,
        keep: Tensor,
        rows: Tensor = None,
        index: Tensor = None,
        training: bool = False,
    ) -> Tensor:
        # tanh and the bias keep the order of a column's values, so they can follow the maximum.
        flat, places = as_rows(x)
        projected = ops.matmul(flat, self.kernel[: x.shape[-1]])
        if rows is not None:
            words = ops.matmul(rows, self.kernel[x.shape[-1] :])
            projected += kernels.gather(words, ops.reshape(index, (-1,)))
        scores = kernels.gather(
            ops.stop_gradient(projected) if training else projected,
            ops.where(keep, places, places[:, :1]),
        )
        if training:
            winners = kernels.argmax_over_time(scores) + places[:, :1]
            cells = winners * self.units + ops.arange(self.units, dtype="int32")
            best = kernels.gather(ops.reshape(projected, (-1,)), cells)
        else:
            best = ops.max(scores, axis=1)
        return ops.tanh(best + self.bias) * _ones(keep, x)[:, 0]

    def compute_output_spec(self, x: Any, *_: Any, **__: Any) -> Tensor:
        return keras.KerasTensor((x.shape[0], self.units), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}


@register
class FinalStates(Weightless):
    """The forward direction's last output and the backward direction's first, side by side."""

    def call(self, forward: Tensor, backward: Tensor, keep: Tensor) -> Tensor:
        rows, index = as_rows(forward)
        last = index[:, 0] + ops.maximum(ops.sum(ops.cast(keep, "int32"), axis=1) - 1, 0)
        return ops.concatenate([kernels.gather(rows, last), backward[:, 0]], axis=-1)

    def compute_output_shape(
        self, forward_shape: Shape, backward_shape: Shape, keep_shape: Shape
    ) -> Shape:
        return (forward_shape[0], 2 * (forward_shape[-1] or 0))


@register
class AttentionPooling(keras.Layer):
    """Zhou et al. 2016: `tanh(sum(a * x))`, and `a`, which is `softmax(tanh(x) @ query)`."""

    def build(self, x_shape: Shape) -> None:
        self.query = self.add_weight(name="query", shape=(x_shape[-1], 1), initializer="zeros")

    def call(self, x: Tensor, keep: Tensor) -> tuple[Tensor, Tensor]:
        scores = ops.matmul(ops.reshape(ops.tanh(x), (-1, x.shape[-1])), self.query)
        kept = ops.cast(keep, x.dtype)
        weights = ops.softmax(ops.reshape(scores, ops.shape(keep)) + (kept - 1) * 1e4) * kept
        return ops.tanh(ops.matmul(weights[:, None], x)[:, 0]), weights

    def compute_output_shape(self, x_shape: Shape, keep_shape: Shape) -> tuple[Shape, Shape]:
        return (x_shape[0], x_shape[-1]), keep_shape
