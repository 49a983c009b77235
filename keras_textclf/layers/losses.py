"""Losses that Keras lacks."""

from typing import Any

import keras
from keras import ops

from keras_textclf.backend import Tensor
from keras_textclf.layers.base import register


@register
class LogitHinge(keras.losses.Loss):
    """The squared hinge of a linear SVM, on the logit behind each sigmoid's probability.

    Cross-entropy never stops pushing down the many texts that lack a rare label, and their noise
    hides the few that have it. This leaves a text alone once it is `margin` on the right side.
    """

    def __init__(self, margin: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.margin = margin

    def call(self, targets: Tensor, probabilities: Tensor) -> Tensor:
        logits = ops.log(ops.maximum(probabilities, 1e-7) / ops.maximum(1 - probabilities, 1e-7))
        too_low, too_high = ops.relu(self.margin - logits), ops.relu(self.margin + logits)
        squares = targets * ops.square(too_low) + (1 - targets) * ops.square(too_high)
        return ops.mean(squares, axis=-1) / (4 * self.margin)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "margin": self.margin}
