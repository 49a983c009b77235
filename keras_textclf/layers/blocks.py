"""What an architecture is written in: a batch of tokens, and a function for each layer on it."""

from functools import partial
from typing import NamedTuple

import keras

from keras_textclf.backend import Tensor
from keras_textclf.layers.adversarial import Perturbation
from keras_textclf.layers.characters import Backwards, FlattenTo
from keras_textclf.layers.convolution import ConvMaxPool, PooledConv, TokenConv
from keras_textclf.layers.lookup import Expand
from keras_textclf.layers.pooling import (
    AttentionPooling,
    FinalStates,
    MaxOverTime,
    MeanOverTime,
    ProjectedMaxPool,
)
from keras_textclf.layers.recurrent import BiLSTM, Contexts
from keras_textclf.layers.seeds import initializer, next_seed


class Tokens(NamedTuple):
    """A batch of texts with a vector for each token, in a graph that is being built.

    As long as a vector depends on its word alone, repeats share it: `vectors` is [distinct words,
    dim], and `indices` [batch, time] pick from it. Layers then work once for each distinct word.
    After a layer that reads the context, `vectors` is [batch, time, dim] and has none.
    """

    vectors: Tensor
    indices: Tensor | None
    #: [batch, time], false on padding.
    mask: Tensor

    @classmethod
    def of(cls, sequence: Tensor, mask: Tensor) -> "Tokens":
        return cls(sequence, None, mask)

    @property
    def dim(self) -> int:
        return self.vectors.shape[-1]

    def map(self, layer: keras.Layer) -> "Tokens":
        """Apply a layer that treats each vector by itself."""
        return self._replace(vectors=layer(self.vectors))

    def sequence(self) -> Tensor:
        """[batch, time, dim]."""
        return self.vectors if self.indices is None else Expand()(self.vectors, self.indices)

    def with_sequence(self, sequence: Tensor) -> "Tokens":
        """The same tokens with these vectors, [batch, time, dim]."""
        return Tokens.of(sequence, self.mask)

    def through(self, layer: keras.Layer) -> "Tokens":
        """Apply a layer that maps a sequence and its mask to another sequence."""
        return self.with_sequence(layer(self.sequence(), self.mask))


def drop(rate: float) -> keras.Layer:
    return keras.layers.Dropout(rate, seed=next_seed())


def dense(units: int, activation: str | None = None, start: str = "glorot_uniform") -> keras.Layer:
    return keras.layers.Dense(units, activation, kernel_initializer=initializer(start))


def concatenate(first: Tokens, second: Tokens) -> Tokens:
    """Two sets of vectors for the same tokens, side by side."""
    return first._replace(vectors=keras.layers.concatenate([first.vectors, second.vectors]))


def add(first: Tokens, second: Tokens) -> Tokens:
    return first._replace(vectors=keras.layers.add([first.vectors, second.vectors]))


def backwards(words: Tokens) -> Tokens:
    return words._replace(indices=Backwards()(words.indices, words.mask))


def perturbed(words: Tokens, epsilon: float) -> Tokens:
    """Unchanged, but for the adversarial shift of this length that training adds."""
    vectors, indices = Perturbation(epsilon)(words.vectors, words.indices)
    return Tokens(vectors, indices, words.mask)


def convolve(tokens: Tokens, filters: int, width: int, pool: int = 0, gain: float = 1.0) -> Tokens:
    """A convolution, a ReLU, and the maximum of every `pool` positions if that is given. The kernel
    starts at `gain` times the size that He et al. give."""
    kind = partial(PooledConv, pool_size=pool) if pool else TokenConv
    layer = kind(filters, width, "he_uniform")
    outputs = layer(*tokens)
    layer.kernel.assign(layer.kernel * gain)
    return Tokens.of(*outputs) if pool else tokens.with_sequence(outputs)


def bilstm(tokens: Tokens, units: int) -> tuple[Tokens, Tokens]:
    """The forward and the backward direction's states."""
    forward, backward = BiLSTM(units)(*tokens)
    return tokens.with_sequence(forward), tokens.with_sequence(backward)


def contexts(tokens: Tokens, units: int) -> Tokens:
    """What stands left and right of each token, as read by two LSTMs."""
    return tokens.with_sequence(Contexts(units)(*tokens))


# From tokens to one vector for each text.


def conv_max_over_time(words: Tokens, filters: int, width: int) -> Tensor:
    return ConvMaxPool(filters, width)(*words)


def tanh_max_over_time(in_context: Tokens, words: Tokens, units: int) -> Tensor:
    """A dense layer with tanh on both sets of vectors, then the maximum over the text."""
    return ProjectedMaxPool(units)(in_context.vectors, words.mask, words.vectors, words.indices)


def max_over_time(tokens: Tokens) -> Tensor:
    """Padding counts as zeros, so a ReLU must come before or after it."""
    return MaxOverTime()(tokens.sequence(), tokens.mask)


def mean_over_time(tokens: Tokens) -> Tensor:
    return MeanOverTime()(tokens.sequence(), tokens.mask)


def attention(tokens: Tokens) -> Tensor:
    vector, _ = AttentionPooling(name="attention")(tokens.sequence(), tokens.mask)
    return vector


def final_states(forward: Tokens, backward: Tokens) -> Tensor:
    return FinalStates()(forward.vectors, backward.vectors, forward.mask)


def flatten(tokens: Tokens, length: int) -> Tensor:
    """The first `length` vectors, end to end."""
    return FlattenTo(length)(tokens.sequence())
