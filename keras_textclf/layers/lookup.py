"""From ids to vectors, in two steps, so that work is done once for each distinct word.

`Distinct` finds a batch's distinct ids and `Table` gathers their rows. The layers after them take
(rows, index, keep): `rows[index]` is the usual [batch, time, dim] tensor and `keep` is its mask.
The training step cuts the graph here, by giving these layers their outputs.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_textclf.backend import Tensor, kernels

register = keras.saving.register_keras_serializable(package="keras_textclf")
Shape = tuple[int | None, ...]
_given: ContextVar[Mapping[keras.Layer, Any]] = ContextVar("given")


class Words(NamedTuple):
    rows: Tensor
    index: Tensor
    keep: Tensor


@contextmanager
def given(values: Mapping[keras.Layer, Any]) -> Iterator[None]:
    """While this is open, these layers use these values."""
    token = _given.set(values)
    try:
        yield
    finally:
        _given.reset(token)


def given_to(layer: keras.Layer) -> Any:
    return _given.get({}).get(layer)


def as_rows(sequence: Tensor) -> tuple[Tensor, Tensor]:
    """A [batch, time, dim] tensor as rows and an index."""
    batch, time = ops.shape(sequence)[:2]
    index = ops.reshape(ops.arange(batch * time, dtype="int32"), (batch, time))
    return ops.reshape(sequence, (-1, sequence.shape[-1])), index


class Weightless(keras.Layer):
    """A layer with nothing to build, which Keras therefore need not trace at construction."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.built = True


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
    """An embedding table of which a training step reads and updates only the batch's rows."""

    def __init__(self, size: int, dim: int, scale: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size, self.dim, self.scale = size, dim, scale

    def build(self, ids_shape: Shape) -> None:
        start = keras.initializers.RandomNormal(stddev=self.scale) if self.scale else "zeros"
        self.table = self.add_weight(
            name="embeddings", shape=(self.size, self.dim), initializer=start, autocast=False
        )

    def call(self, ids: Tensor) -> Tensor:
        rows = given_to(self)
        rows = kernels.gather(self.table, ids) if rows is None else rows
        return ops.cast(rows, self.compute_dtype)

    def compute_output_spec(self, ids: keras.KerasTensor, **_: Any) -> keras.KerasTensor:
        return keras.KerasTensor((*ids.shape, self.dim), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "size": self.size, "dim": self.dim, "scale": self.scale}


@register
class Expand(Weightless):
    """(rows, index) -> [batch, time, dim]."""

    def call(self, rows: Tensor, index: Tensor) -> Tensor:
        return kernels.gather(rows, index)

    def compute_output_shape(self, rows_shape: Shape, index_shape: Shape) -> Shape:
        return (*index_shape, rows_shape[-1])


@register
class Frozen(Weightless):
    """Marks a [batch, time, ...] tensor that training cannot change, so `fit` computes it once.

    Nothing after this layer may use anything before it. Padding must be all zeros.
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
