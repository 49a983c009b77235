"""Seeds for new layers. Without one, Keras would draw on the host program's own generator."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import keras

from keras_textclf.backend import kernels

_generator: ContextVar[random.Random] = ContextVar("generator")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """The layers that are made inside this depend on `seed` alone."""
    token = _generator.set(random.Random(seed))
    try:
        with kernels.making_weights():
            yield
    finally:
        _generator.reset(token)


def next_seed() -> int:
    return (_generator.get(None) or random.SystemRandom()).randrange(1, 10**9)


def initializer(name: str = "glorot_uniform", **settings: Any) -> keras.Initializer:
    """The Keras initializer of this name, seeded unless it is "zeros"."""
    seed = {} if name == "zeros" else {"seed": next_seed()}
    return keras.initializers.get({"class_name": name, "config": settings | seed})
