"""The last layer of every model."""

from typing import Any

import keras

from keras_textclf.backend import Tensor
from keras_textclf.layers.base import Shape, given_to, register


@register
class Probabilities(keras.Layer):
    """`activation(logits / temperature)`. It also holds each label's threshold.

    The training step gives it a temperature of 1, so a model stays calibrated while it trains.
    """

    def __init__(self, activation: str, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.activation = activation

    def build(self, logits_shape: Shape) -> None:
        self.temperature = self.add_weight((), "ones", trainable=False, name="temperature")
        self.thresholds = self.add_weight(
            logits_shape[1:], "zeros", trainable=False, name="thresholds"
        )

    def call(self, logits: Tensor) -> Tensor:
        temperature = given_to(self) or self.temperature
        return keras.activations.get(self.activation)(logits / temperature)

    def compute_output_shape(self, logits_shape: Shape) -> Shape:
        return logits_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "activation": self.activation}
