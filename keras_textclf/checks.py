"""Argument checks that the package shares."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from keras_textclf.errors import InputError


def as_scores(values: ArrayLike, name: str, columns: int | None = None) -> np.ndarray:
    """`values` as floats of shape [rows, labels]."""
    matrix = np.asarray(values)
    if matrix.ndim != 2 or not matrix.shape[1] or columns not in (None, matrix.shape[1]):
        raise InputError(
            f"{name} must have shape [rows, {columns or 'labels'}], not {matrix.shape}."
        )
    return matrix if matrix.dtype.kind == "f" else matrix.astype(float)


def paired(scores: ArrayLike, flags: ArrayLike, names: str) -> tuple[np.ndarray, np.ndarray]:
    """A finite score and a yes or no for each row."""
    scores, flags = np.asarray(scores, float), np.asarray(flags, bool)
    if scores.ndim != 1 or scores.shape != flags.shape or not np.isfinite(scores).all():
        raise InputError(f"{names} must each hold one finite value per row.")
    return scores, flags


def check_share(value: object, name: str) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {value!r}.")


def check_seconds(value: object, name: str) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} is {value!r}; give a number of seconds above 0.")


def check_count(value: object, name: str, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
