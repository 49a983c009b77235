"""Layer normalisation, GELU and dropout in fewer passes over memory, for TensorFlow.

TensorFlow runs each elementwise op as a pass of its own, and its automatic gradients take
several times the passes needed. JAX fuses such ops and PyTorch has kernels for them.
"""

import math
from typing import Any

import keras
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.backend.base import builtin_only, exporting
from keras_textclf.layers.base import given_to, register
from keras_textclf.layers.seeds import next_seed

#: With fewer weights, converting to bfloat16 takes as long as it saves.
_LARGE_KERNEL = 100_000


def worthwhile() -> bool:
    """Whether to use the functions here. An export keeps the plain ops, which TFLite knows."""
    return not (kernels.fuses or exporting.get())


class Dense(keras.layers.Dense):
    """A linear layer. If it is large, training multiplies in bfloat16 where that is quicker.

    A function that is `given` to it is shown its inputs.
    """

    def call(self, x: Tensor, training: bool | None = None) -> Tensor:
        if (watch := given_to(self)) is not None:
            watch(x)
        is_large = math.prod(self.kernel.shape) >= _LARGE_KERNEL
        if training and is_large and self.compute_dtype == "float32" and kernels.has_bfloat16():
            product = ops.matmul(ops.cast(x, "bfloat16"), ops.cast(self.kernel, "bfloat16"))
            return ops.add(ops.cast(product, "float32"), self.bias)
        return super().call(x)


@register
class LayerNorm(keras.layers.LayerNormalization):
    """Keras's layer normalisation over the last axis."""

    def call(self, x: Tensor, training: bool | None = None) -> Tensor:
        if worthwhile() and self.compute_dtype == "float32":
            return ops.add(_standardize(x, self.epsilon) * self.gamma, self.beta)
        if builtin_only.get() and self.compute_dtype == "float32":
            # In the order that ONNX Runtime knows, and turns into one op.
            centred = x - _row_mean(x)
            deviation = ops.sqrt(_row_mean(ops.square(centred)) + self.epsilon)
            return ops.add(centred / deviation * self.gamma, self.beta)
        return super().call(x)


@register
class Dropout(keras.layers.Dropout):
    """Elementwise dropout that spends one random byte on an element where Keras spends four.

    On that path the rate is rounded to a multiple of 1/256, and the scaling follows it.
    """

    def __init__(self, rate: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(rate, seed=seed or next_seed(), **kwargs)

    def call(self, x: Tensor, training: bool | None = None) -> Tensor:
        dropped = round(self.rate * 256)
        if not (training and worthwhile() and 0 < dropped < 256):
            return super().call(x, training=training)
        size = ops.size(x)
        numbers = keras.random.randint(
            (size // 4 + 1, 1), -(2**31), 2**31 - 1, seed=self.seed_generator
        )
        noise = ops.reshape(ops.reshape(ops.view(numbers, "uint8"), (-1,))[:size], ops.shape(x))
        return x * (ops.cast(noise >= dropped, x.dtype) * (256 / (256 - dropped)))


def _standardize(x: Tensor, epsilon: float) -> Tensor:
    @ops.custom_gradient
    def forward(x: Tensor) -> Tensor:
        centred = x - _row_mean(x)
        scale = ops.rsqrt(_row_mean(ops.square(centred)) + epsilon)
        y = centred * scale
        return y, lambda dy: (dy - _row_mean(dy) - y * _row_mean(dy * y)) * scale

    return forward(x)


@ops.custom_gradient
def gelu(x: Tensor) -> Tensor:
    """The exact GELU: x times the normal distribution function of x."""
    scaled = x * math.sqrt(0.5)
    below = ops.erf(scaled) * 0.5 + 0.5

    def gradient(dy: Tensor) -> Tensor:
        return dy * (below + scaled * ops.exp(-math.log(math.pi) / 2 - ops.square(scaled)))

    return x * below, gradient


def _row_mean(x: Tensor) -> Tensor:
    return ops.mean(x, axis=-1, keepdims=True)
