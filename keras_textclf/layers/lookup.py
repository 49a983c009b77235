"""From ids to vectors, in two steps, so that work is done once for each distinct word.

`Distinct` finds a batch's distinct ids and `Table` gathers their vectors. `vectors[index]` is then
the usual [batch, time, dim] tensor. The training step cuts the graph here, by giving these layers
their outputs.
"""

from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.layers.base import Shape, Weightless, given_to, register
from keras_textclf.layers.seeds import initializer


def as_indexed(sequence: Tensor) -> tuple[Tensor, Tensor]:
    """A [batch, time, dim] tensor as vectors and an index."""
    batch, time = ops.shape(sequence)[:2]
    index = ops.reshape(ops.arange(batch * time, dtype="int32"), (batch, time))
    return ops.reshape(sequence, (-1, sequence.shape[-1])), index


def last_places(mask: Tensor, places: Tensor) -> Tensor:
    """[batch, 1]: where each text ends, in `as_indexed`'s index. An empty text has its start."""
    lengths = ops.sum(ops.cast(mask, "int32"), axis=1, keepdims=True)
    return places[:, :1] + ops.maximum(lengths - 1, 0)


@register
class Distinct(Weightless):
    """ids -> (distinct ids, each id's place among them, whether it is not padding)."""

    def split(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        distinct, index = kernels.distinct(ops.reshape(ids, (-1,)))
        return distinct, ops.reshape(index, ops.shape(ids))

    def call(self, ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        distinct, index = given_to(self) or self.split(ids)
        return distinct, index, ops.not_equal(ids, 0)

    def compute_output_spec(self, ids: keras.KerasTensor) -> tuple[keras.KerasTensor, ...]:
        specs = ((None,), "int32"), (ids.shape, "int32"), (ids.shape, "bool")
        return tuple(keras.KerasTensor(*spec) for spec in specs)


@register
class Table(keras.Layer):
    """An embedding table of which a training step reads and updates only the batch's vectors."""

    def __init__(self, size: int, dim: int, scale: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size, self.dim, self.scale = size, dim, scale

    @classmethod
    def of(cls, vectors: np.ndarray, **kwargs: Any) -> Self:
        """A table that starts as these vectors."""
        layer = cls(len(vectors), vectors.shape[1], **kwargs)
        layer.build((None,))
        layer.table.assign(vectors)
        return layer

    def build(self, ids_shape: Shape) -> None:
        start = initializer("random_normal", stddev=self.scale) if self.scale else "zeros"
        self.table = self.add_weight(
            name="embeddings", shape=(self.size, self.dim), initializer=start, autocast=False
        )

    def call(self, ids: Tensor) -> Tensor:
        vectors = given_to(self)
        vectors = kernels.gather(self.table, ids) if vectors is None else vectors
        return ops.cast(vectors, self.compute_dtype)

    def compute_output_spec(self, ids: keras.KerasTensor, **_: Any) -> keras.KerasTensor:
        return keras.KerasTensor((*ids.shape, self.dim), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "size": self.size, "dim": self.dim, "scale": self.scale}


@register
class Expand(Weightless):
    """(vectors, index) -> [batch, time, dim]."""

    def call(self, vectors: Tensor, index: Tensor) -> Tensor:
        return kernels.gather(vectors, index)

    def compute_output_shape(self, vectors_shape: Shape, index_shape: Shape) -> Shape:
        return (*index_shape, vectors_shape[-1])


@register
class Frozen(Weightless):
    """Marks a [batch, time, ...] tensor that training cannot change, so `fit` computes it once.

    It depends on the model's first input alone, and nothing after this layer may use anything
    before it. Padding must be all zeros.
    """

    def call(self, features: Tensor) -> Tensor:
        return features

    def compute_output_shape(self, features_shape: Shape) -> Shape:
        return features_shape


@register
class NonZero(Weightless):
    """The mask of [batch, time, ...] features whose padding is all zeros."""

    def call(self, features: Tensor) -> Tensor:
        return ops.max(ops.abs(features), axis=tuple(range(2, len(features.shape)))) > 0

    def compute_output_spec(self, features: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor(features.shape[:2], "bool")
