"""What the layers share, and finding one's way in a graph of them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import keras

register = keras.saving.register_keras_serializable(package="keras_textclf")
Shape = tuple[int | None, ...]
_given: ContextVar[Mapping[keras.Layer, Any]] = ContextVar("given")


class Masked(keras.Layer):
    """A layer whose `mask`, false on padding, is an input like any other. Keras would otherwise
    hand masks on by itself, which its releases do differently."""

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        return None


class Weightless(Masked):
    """A layer with nothing to build, which Keras therefore need not trace at construction."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.built = True


@contextmanager
def given(values: Mapping[keras.Layer, Any]) -> Iterator[None]:
    """While this is open, these layers use these values. The training step cuts the graph so."""
    token = _given.set(values)
    try:
        yield
    finally:
        _given.reset(token)


def given_to(layer: keras.Layer) -> Any:
    return _given.get({}).get(layer)


def layers_of[Kind: keras.Layer](model: keras.Model, kind: type[Kind]) -> list[Kind]:
    return [layer for layer in model.layers if isinstance(layer, kind)]


def source_of(model: keras.Model, layer: keras.Layer) -> keras.Layer:
    """The layer of `model` whose output is this layer's input."""
    return next(
        other
        for other in model.layers
        if any(output is layer.input for output in keras.tree.flatten(other.output))
    )
