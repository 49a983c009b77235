"""The Transformer's encoder block, and the layers that add positions to its input."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from keras_textclf.backend import Tensor
from keras_textclf.errors import InputError
from keras_textclf.layers import fused
from keras_textclf.layers.base import Masked, register
from keras_textclf.layers.seeds import initializer


def positions(length: Tensor) -> Tensor:
    return ops.arange(length, dtype="int32")


@register
class EncoderBlock(Masked):
    """Masked multi-head self-attention, then a feed-forward layer `hidden_dim` wide.

    Called as `block(x, mask)` on vectors [B, T, D] and a boolean [B, T] that is false on
    padding. Outputs at padded positions are finite and mean nothing. `activation` is the name
    of a Keras activation ("gelu" is the exact one) or "gelu_tanh".
    """

    #: How many vectors of `hidden_dim` the activation takes.
    _projections = 1

    def __init__(
        self,
        heads: int,
        hidden_dim: int,
        dropout: float = 0.1,
        attention_dropout: float = 0.0,
        activation: str = "gelu",
        epsilon: float = 1e-5,
        norm_first: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.heads = heads
        self.hidden_dim = hidden_dim
        self.dropout = dropout
        self.attention_dropout = attention_dropout
        self.activation = activation
        self.epsilon = epsilon
        self.norm_first = norm_first

    def build(self, x_shape: tuple) -> None:
        dim = x_shape[-1]
        if dim % self.heads:
            raise InputError(f"heads={self.heads} must divide the width of the vectors, {dim}")
        self.qkv = self._dense(dim, 3 * dim, "qkv")
        self.merge = self._dense(dim, dim, "merge")
        self.attention_norm = self._norm(dim, "attention_norm")
        self.expand = self._dense(dim, self._projections * self.hidden_dim, "expand")
        self.contract = self._dense(self.hidden_dim, dim, "contract")
        self.feed_forward_norm = self._norm(dim, "feed_forward_norm")
        self.drop_output = fused.Dropout(self.dropout, dtype=self.dtype_policy)
        self.drop_attention = fused.Dropout(self.attention_dropout, dtype=self.dtype_policy)

    def call(self, x: Tensor, mask: Tensor, training: bool | None = None) -> Tensor:
        # As one vector per token, every dense product and its gradients are plain matrix products.
        vectors = ops.reshape(x, (-1, x.shape[-1]))
        for norm, sublayer in (
            (self.attention_norm, lambda vectors: self._attention(vectors, mask, training)),
            (self.feed_forward_norm, self._feed_forward),
        ):
            update = sublayer(norm(vectors, training=training) if self.norm_first else vectors)
            vectors = vectors + self.drop_output(update, training=training)
            if not self.norm_first:
                vectors = norm(vectors, training=training)
        return ops.reshape(vectors, ops.shape(x))

    def _attention(self, vectors: Tensor, mask: Tensor, training: bool | None) -> Tensor:
        dim, heads = vectors.shape[-1], self.heads
        qkv = ops.reshape(self.qkv(vectors), (*ops.shape(mask), 3 * heads, dim // heads))
        query, key, value = ops.split(ops.transpose(qkv, (0, 2, 1, 3)), 3, axis=1)
        query, key = self._place(query) * (dim // heads) ** -0.5, self._place(key)
        scores = ops.matmul(query, ops.transpose(key, (0, 1, 3, 2)))
        # Low enough for a weight of exactly zero, and still finite in float16.
        penalty = (ops.cast(self._visible(mask), scores.dtype) - 1) * 3e4
        weights = ops.softmax(self._biased(scores) + penalty)
        if training and self.attention_dropout:
            weights = self.drop_attention(weights, training=True)
        mixed = ops.transpose(ops.matmul(weights, value), (0, 2, 1, 3))
        return self.merge(ops.reshape(mixed, (-1, dim)))

    def _place(self, vectors: Tensor) -> Tensor:
        """Queries or keys, [B, heads, T, D / heads], with their positions if the block adds any."""
        return vectors

    def _biased(self, scores: Tensor) -> Tensor:
        """The scores, [B, heads, T, T], with what the block adds for the two tokens' places."""
        return scores

    def _visible(self, mask: Tensor) -> Tensor:
        """Which tokens each token attends to, in a shape that broadcasts to [B, heads, T, T]."""
        batch, length = ops.shape(mask)
        return ops.reshape(mask, (batch, 1, 1, length))

    def _feed_forward(self, vectors: Tensor) -> Tensor:
        return self.contract(self._activate(self.expand(vectors)))

    def _activate(self, hidden: Tensor) -> Tensor:
        if self.activation == "gelu" and fused.worthwhile():
            return fused.gelu(hidden)
        if self.activation == "gelu_tanh":
            return ops.gelu(hidden, approximate=True)
        return keras.activations.get(self.activation)(hidden)

    def take_over(self, block: "EncoderBlock", units: np.ndarray, contract: np.ndarray) -> None:
        """Copy a wider block with only these feed-forward units, which `contract` now reads."""
        for name in "qkv", "merge", "attention_norm", "feed_forward_norm":
            getattr(self, name).set_weights(getattr(block, name).get_weights())
        columns = np.add.outer(np.arange(self._projections) * block.hidden_dim, units).ravel()
        self.expand.set_weights([array[..., columns] for array in block.expand.get_weights()])
        self.contract.set_weights([contract, block.contract.bias.numpy()])

    def _dense(self, inputs: int, outputs: int, name: str) -> layers.Dense:
        dense = fused.Dense(outputs, kernel_initializer=initializer(), name=name, **inherited(self))
        dense.build((None, inputs))
        return dense

    def _norm(self, dim: int, name: str) -> keras.Layer:
        norm = fused.LayerNorm(epsilon=self.epsilon, name=name, **inherited(self))
        norm.build((None, dim))
        return norm

    def compute_output_shape(self, x_shape: tuple) -> tuple:
        return x_shape

    def get_config(self) -> dict[str, Any]:
        names = "heads hidden_dim dropout attention_dropout activation epsilon norm_first"
        return super().get_config() | {name: getattr(self, name) for name in names.split()}


@register
class BiasedBlock(EncoderBlock):
    """A block that knows word order from linear biases on its attention (Press et al. 2022).

    Of every four heads, one leans to the word before, one to the word after, one to the start of
    the text, and one to nothing.
    """

    def _biased(self, scores: Tensor) -> Tensor:
        places = ops.cast(positions(ops.shape(scores)[3]), "float32")
        ahead = places[None, :] - places[:, None]
        none = ops.zeros_like(ahead)
        costs = [2 * ops.abs(ahead + 1), 2 * ops.abs(ahead - 1), none + 0.7 * places, none]
        costs = ops.stack([costs[head % len(costs)] for head in range(self.heads)])
        return scores - ops.cast(costs, scores.dtype)


@register
class SinusoidalPositions(layers.Layer):
    """Add the fixed encoding of Vaswani et al. (2017): sines in even columns, cosines in odd."""

    def build(self, x_shape: tuple) -> None:
        columns = np.arange(x_shape[-1])
        self.rates = (10_000.0 ** (-(columns // 2 * 2) / len(columns))).astype("float32")
        self.phases = (columns % 2 * np.pi / 2).astype("float32")

    def call(self, x: Tensor) -> Tensor:
        steps = ops.cast(positions(ops.shape(x)[1]), "float32")
        angles = ops.add(ops.multiply(steps[:, None], self.rates), self.phases)
        return x + ops.cast(ops.sin(angles), x.dtype)

    def compute_output_shape(self, x_shape: tuple) -> tuple:
        return x_shape


@register
class LearnedPositions(layers.Layer):
    """Add a learned vector per position. Positions past `max_length` share the last one."""

    def __init__(self, max_length: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.max_length = max_length

    def build(self, x_shape: tuple) -> None:
        self.table = self.add_weight(
            (self.max_length, x_shape[-1]),
            initializer("truncated_normal", stddev=0.02),
            name="table",
        )

    def call(self, x: Tensor) -> Tensor:
        steps = ops.minimum(positions(ops.shape(x)[1]), self.max_length - 1)
        return x + ops.take(self.table, steps, axis=0)

    def compute_output_shape(self, x_shape: tuple) -> tuple:
        return x_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "max_length": self.max_length}


def inherited(layer: layers.Layer) -> dict[str, Any]:
    """Arguments for a sublayer. Keras does not hand them down, so a frozen layer would thaw."""
    return {"dtype": layer.dtype_policy, "trainable": layer.trainable}
