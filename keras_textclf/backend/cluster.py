"""This process's place in a data-parallel run, which `keras.distribution` has set up."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import keras

from keras_textclf.backend import kernels
from keras_textclf.errors import InputError


class Place(NamedTuple):
    rank: int
    processes: int
    devices: int


def place() -> Place:
    distribution = keras.distribution.distribution()
    if distribution is None:
        return Place(0, 1, 1)
    distribution.auto_shard_dataset = False  # The batcher does the sharding.
    return Place(*kernels.process(), distribution.device_mesh.devices.size)


def writes() -> bool:
    """Whether this process is the one that writes files."""
    return place().rank == 0


@contextmanager
def alone() -> Iterator[None]:
    """For work that the other processes do not join. Keras makes a few variables while it saves,
    and under a distribution each new variable waits for every process."""
    distribution = keras.distribution.distribution()
    keras.distribution.set_distribution(None)
    try:
        yield
    finally:
        keras.distribution.set_distribution(distribution)


def join_cluster() -> None:
    """Start data-parallel training as the KERAS_DISTRIBUTION_* variables describe."""
    if keras.backend.backend() != "jax":
        raise InputError("Training on several processes needs KERAS_BACKEND=jax.")
    keras.distribution.initialize()
    keras.distribution.set_distribution(keras.distribution.DataParallel())
