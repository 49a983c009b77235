"""The last layer of every model."""

from typing import Any

import keras
from keras import ops

from keras_textclf.backend import Tensor
from keras_textclf.layers.lookup import Shape, register


@register
class Probabilities(keras.Layer):
    """Softmax or sigmoid of `logits / temperature`. It also holds each label's threshold."""

    def __init__(self, multi_label: bool, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.multi_label = multi_label

    def build(self, logits_shape: Shape) -> None:
        fixed = {"initializer": "ones", "trainable": False}
        self.temperature = self.add_weight(name="temperature", shape=(), **fixed)
        self.thresholds = self.add_weight(name="thresholds", shape=logits_shape[1:], **fixed)
        self.reset()

    def reset(self) -> None:
        self.temperature.assign(1.0)
        self.thresholds.assign(ops.full(self.thresholds.shape, 0.5 * self.multi_label))

    def call(self, logits: Tensor) -> Tensor:
        squash = keras.activations.sigmoid if self.multi_label else keras.activations.softmax
        return squash(logits / self.temperature)

    def compute_output_shape(self, logits_shape: Shape) -> Shape:
        return logits_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "multi_label": self.multi_label}
