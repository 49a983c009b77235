"""CharCNN's layers. Padding counts as zeros, so a text's result ignores its batch's length."""

from typing import Any

import keras
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.layers.base import Shape, Weightless, register
from keras_textclf.layers.lookup import as_indexed, last_places


@register
class Backwards(Weightless):
    """An index with each text reversed, its padding still on the right."""

    def call(self, index: Tensor, mask: Tensor) -> Tensor:
        flat, places = as_indexed(index[..., None])
        mirrored = ops.where(mask, places[:, :1] + last_places(mask, places) - places, places)
        return kernels.gather(flat[:, 0], mirrored)

    def compute_output_spec(self, index: Any, mask: Any) -> keras.KerasTensor:
        return keras.KerasTensor(index.shape, index.dtype)


@register
class MaskedPool(Weightless):
    """Zeroes the padding of non-negative features, then max-pools `size` positions into one."""

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size

    def call(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        x = x * ops.cast(mask, x.dtype)[..., None]
        x = ops.pad(x, [(0, 0), (0, self.size - 1), (0, 0)])
        return ops.max_pool(x, self.size, self.size), mask[:, :: self.size]

    def compute_output_spec(self, x: Any, mask: Any) -> tuple[keras.KerasTensor, ...]:
        return tuple(keras.KerasTensor(tensor.shape, tensor.dtype) for tensor in (x, mask))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "size": self.size}


@register
class FlattenTo(Weightless):
    """Pads or cuts a sequence to `length` positions and flattens it."""

    def __init__(self, length: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.length = length

    def call(self, x: Tensor) -> Tensor:
        padded = ops.pad(x, [(0, 0), (0, self.length), (0, 0)])[:, : self.length]
        return ops.reshape(padded, (-1, self.length * x.shape[-1]))

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return (x_shape[0], self.length * (x_shape[-1] or 0))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "length": self.length}
