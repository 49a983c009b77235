"""Pretrained encoders as one layer each, which needs no other library and no download to reload."""

from typing import Any, Literal, Self

import keras
import numpy as np
from keras import ops

from keras_textclf.backend import Tensor
from keras_textclf.layers.base import Masked, register
from keras_textclf.layers.fused import Dense, Dropout, LayerNorm
from keras_textclf.layers.transformer import EncoderBlock, LearnedPositions, inherited


class Encoder(Masked):
    """What follows the word lookup: `encoder(x, mask)` maps word vectors to hidden states.

    After `freeze`, it can also be run in two parts, of which the lower never changes. With `dim`,
    the word vectors are narrower than the blocks, and a linear layer widens them to that.
    """

    blocks: list[EncoderBlock]
    block_options: dict[str, Any]

    def __init__(
        self,
        max_length: int,
        dropout: float,
        epsilon: float,
        frozen: int = 0,
        dim: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.max_length, self.frozen, self.dim = max_length, frozen, dim
        if dim:
            self.widen = Dense(dim, kernel_initializer="zeros", name="widen", **inherited(self))
        self.norm = LayerNorm(epsilon=epsilon, name="norm", **inherited(self))
        self.drop = Dropout(dropout, dtype=self.dtype_policy)

    def build(self, x_shape: tuple) -> None:
        if self.dim:
            self.widen.build(x_shape)
        for layer in [*self.own_layers(), *self.blocks]:
            layer.build(self.compute_output_shape(x_shape))
        if self.frozen:
            self.freeze(self.frozen)

    def freeze(self, count: int) -> None:
        """Keep this many blocks, and all below them, as they are."""
        self.frozen = count
        for layer in [*self._below_blocks(), *self.blocks[:count]]:
            layer.trainable = False

    def call(
        self,
        x: Tensor,
        mask: Tensor,
        part: Literal["lower", "upper"] | None = None,
        training: bool | None = None,
    ) -> Tensor:
        if part != "upper":
            x = self.widen(x) if self.dim else x
            for layer in self._below_blocks():
                x = layer(x)
            x = self.drop(x, training=training and not self.frozen)
            for block in self.blocks[: self.frozen]:
                x = block(x, mask, training=False)
        if part == "lower":  # As `Frozen` asks, padding is all zeros.
            return x * ops.cast(mask, x.dtype)[..., None]
        for block in self.blocks[self.frozen :]:
            x = block(x, mask, training=training)
        return self._finish(x)

    def resized(self, depth: int, hidden_dim: int, table_dim: int) -> Self:
        """One of other sizes, all trainable. Its blocks and `widen` are yet to be filled."""
        changes = {"hidden_dim": hidden_dim, "dim": self.width, "frozen": 0, "trainable": True}
        encoder = self.from_config(self.get_config() | self._first(depth) | changes)
        encoder.build((None, None, table_dim))
        for new, old in zip(encoder.own_layers(), self.own_layers(), strict=True):
            new.set_weights(old.get_weights())
        return encoder

    @property
    def width(self) -> int:
        return self.norm.gamma.shape[0]

    def _first(self, depth: int) -> dict[str, Any]:
        """The part of the config that leaves this many blocks."""
        raise NotImplementedError

    def own_layers(self) -> list[keras.Layer]:
        """Those with weights, but for the blocks and `widen`."""
        return self._below_blocks()

    def _below_blocks(self) -> list[keras.Layer]:
        return [self.norm]

    def _finish(self, x: Tensor) -> Tensor:
        return x

    def compute_output_shape(self, x_shape: tuple) -> tuple:
        return (*x_shape[:-1], self.dim or x_shape[-1])

    def get_config(self) -> dict[str, Any]:
        own = {"max_length": self.max_length, "frozen": self.frozen, "dim": self.dim}
        return {**super().get_config(), **own, **self.block_options}


@register
class BertEncoder(Encoder):
    """A text is always segment 0, so that segment's vector is part of the position table."""

    def __init__(
        self,
        depth: int,
        heads: int,
        hidden_dim: int,
        max_length: int,
        dropout: float = 0.1,
        attention_dropout: float = 0.1,
        activation: str = "gelu",
        epsilon: float = 1e-12,
        **kwargs: Any,
    ) -> None:
        super().__init__(max_length, dropout, epsilon, **kwargs)
        self.block_options = {
            "heads": heads,
            "hidden_dim": hidden_dim,
            "dropout": dropout,
            "attention_dropout": attention_dropout,
            "activation": activation,
            "epsilon": epsilon,
        }
        self.positions = LearnedPositions(max_length, name="positions", **inherited(self))
        self.blocks = [
            EncoderBlock(**self.block_options, name=f"block_{i}", **inherited(self))
            for i in range(depth)
        ]

    @classmethod
    def starting_with(
        cls, positions: np.ndarray, norm: list[np.ndarray], dropout: float, **options: Any
    ) -> Self:
        """A built encoder with these first weights, whose blocks are yet to be filled."""
        max_length, dim = positions.shape
        encoder = cls(max_length=max_length, dropout=dropout, attention_dropout=dropout, **options)
        encoder.build((None, None, dim))
        encoder.positions.set_weights([positions])
        encoder.norm.set_weights(norm)
        return encoder

    def _first(self, depth: int) -> dict[str, Any]:
        return {"depth": depth}

    def _below_blocks(self) -> list[keras.Layer]:
        return [self.positions, self.norm]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | self._first(len(self.blocks))
