"""The one rule that turns probabilities into labels."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from keras_textclf.errors import InputError
from keras_textclf.evaluation.checks import as_scores, check_count, check_share


def default_thresholds(labels: int, multi_label: bool) -> np.ndarray:
    """The thresholds of a model that has none of its own."""
    return np.full(labels, 0.5 if multi_label else 0.0, np.float32)


def decide(probabilities: ArrayLike, thresholds: ArrayLike | None, multi_label: bool) -> np.ndarray:
    """The answers, shaped like targets: a column index per row, or a boolean matrix.

    A multi-label answer is every label that reaches its threshold. A single-label answer is the
    most probable of those, or the most probable of all when there is none.
    """
    probabilities = as_scores(probabilities, "probabilities")
    labels = probabilities.shape[1]
    if thresholds is None:
        thresholds = default_thresholds(labels, multi_label)
    thresholds = np.asarray(thresholds, probabilities.dtype)
    if thresholds.shape != (labels,):
        raise InputError(f"thresholds must have shape ({labels},), not {thresholds.shape}.")
    reached = probabilities >= thresholds
    if multi_label:
        return reached
    eligible = reached | ~reached.any(axis=1, keepdims=True)
    return np.where(eligible, probabilities, -1).argmax(axis=1)


def as_flags(targets: np.ndarray, labels: int) -> np.ndarray:
    """Targets or answers of either shape as a boolean matrix."""
    return targets > 0 if targets.ndim == 2 else targets[:, None] == np.arange(labels)


def confidence_of(probabilities: np.ndarray, decided: np.ndarray) -> np.ndarray:
    """The probability that each answer from `decide` is right.

    For a multi-label answer that means the whole set, with the labels taken as independent.
    """
    if decided.ndim == 2:
        return np.where(decided, probabilities, 1 - probabilities).prod(axis=1, dtype=float)
    return probabilities[np.arange(len(decided)), decided].astype(float)


def classify_probabilities(
    probabilities: ArrayLike,
    label_names: Sequence[Any],
    thresholds: ArrayLike | None,
    multi_label: bool,
    *,
    min_confidence: float | None = None,
    top_k: int | None = None,
) -> list[Any]:
    """One answer per row: a label, or for multi-label a list of them in column order.

    With `top_k` it is that many (label, probability) pairs instead: the answer first, then the
    runners-up. A row whose confidence is below `min_confidence` gives None.
    """
    probabilities = as_scores(probabilities, "probabilities", len(label_names))
    decided = decide(probabilities, thresholds, multi_label)
    answers: list[Any]
    if top_k is not None:
        check_count(top_k, "top_k")
        ranked = np.lexsort((-probabilities, ~as_flags(decided, len(label_names))))[:, :top_k]
        answers = [
            [(label_names[column], float(row[column])) for column in columns]
            for row, columns in zip(probabilities, ranked.tolist(), strict=True)
        ]
    elif multi_label:
        answers = [list(compress(label_names, row)) for row in decided.tolist()]
    else:
        answers = [label_names[column] for column in decided.tolist()]
    if min_confidence is not None:
        check_share(min_confidence, "min_confidence")
        for row in np.flatnonzero(confidence_of(probabilities, decided) < min_confidence):
            answers[row] = None
    return answers
