"""ModernBERT's encoder (Warner et al. 2024)."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_textclf.backend import Tensor
from keras_textclf.layers.base import register
from keras_textclf.layers.bert import Encoder
from keras_textclf.layers.fused import LayerNorm
from keras_textclf.layers.transformer import EncoderBlock, inherited, positions


class _Block(EncoderBlock):
    """Rotary positions, attention that may be local, and a gated feed-forward layer."""

    _projections = 2

    def __init__(
        self, rotary_base: float, reach: int | None, is_first: bool, **kwargs: Any
    ) -> None:
        super().__init__(norm_first=True, **kwargs)
        self.rotary_base, self.reach, self.is_first = rotary_base, reach, is_first

    def _norm(self, dim: int, name: str) -> keras.Layer:
        if self.is_first and name == "attention_norm":  # Its input has just been normalised.
            return keras.layers.Identity(name=name, **inherited(self))
        return super()._norm(dim, name)

    def _place(self, vectors: Tensor) -> Tensor:
        half = vectors.shape[-1] // 2
        # Rounded as they were in pretraining.
        rates = 1 / (self.rotary_base ** (np.arange(half) / half)).astype("float32")
        angles = ops.multiply(ops.cast(positions(ops.shape(vectors)[2]), "float32")[:, None], rates)
        cos, sin = (ops.cast(wave(angles), vectors.dtype) for wave in (ops.cos, ops.sin))
        first, second = ops.split(vectors, 2, axis=-1)
        return ops.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)

    def _visible(self, mask: Tensor) -> Tensor:
        if self.reach is None:
            return super()._visible(mask)
        steps = positions(ops.shape(mask)[1])
        is_near = ops.abs(steps[:, None] - steps) <= self.reach
        return ops.logical_and(super()._visible(mask), is_near)

    def _activate(self, hidden: Tensor) -> Tensor:
        values, gate = ops.split(hidden, 2, axis=-1)
        return super()._activate(values) * gate


@register
class ModernBertEncoder(Encoder):
    """One block for each of `reaches`: how far it attends each way, or None for the whole text."""

    def __init__(
        self,
        reaches: Sequence[int | None],
        rotary_bases: Sequence[float],
        heads: int,
        hidden_dim: int,
        max_length: int,
        dropout: float = 0.0,
        activation: str = "gelu",
        epsilon: float = 1e-5,
        **kwargs: Any,
    ) -> None:
        super().__init__(max_length, dropout, epsilon, **kwargs)
        self.block_options: dict[str, Any] = {
            "heads": heads,
            "hidden_dim": hidden_dim,
            "dropout": dropout,
            "activation": activation,
            "epsilon": epsilon,
        }
        self.blocks = [
            _Block(base, reach, i == 0, **self.block_options, name=f"block_{i}", **inherited(self))
            for i, (base, reach) in enumerate(zip(rotary_bases, reaches, strict=True))
        ]
        self.final_norm = LayerNorm(epsilon=epsilon, name="final_norm", **inherited(self))

    def _first(self, depth: int) -> dict[str, Any]:
        return {
            "reaches": [block.reach for block in self.blocks[:depth]],
            "rotary_bases": [block.rotary_base for block in self.blocks[:depth]],
        }

    def own_layers(self) -> list[keras.Layer]:
        return [self.norm, self.final_norm]

    def _finish(self, x: Tensor) -> Tensor:
        return self.final_norm(x)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | self._first(len(self.blocks))
