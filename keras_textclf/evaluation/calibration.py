"""How well confidence matches accuracy, and what a cut-off on it would keep."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from keras_textclf.checks import check_count, check_share, paired
from keras_textclf.errors import InputError


class Reliability(NamedTuple):
    """For each bin of confidence that has rows: their mean confidence, accuracy and number."""

    confidence: np.ndarray
    accuracy: np.ndarray
    rows: np.ndarray


class Coverage(NamedTuple):
    """For each cut-off, highest first: the share of rows that reach it, and their accuracy."""

    cutoff: np.ndarray
    share: np.ndarray
    accuracy: np.ndarray

    def widest(self, accuracy: float) -> int | None:
        """The position of the lowest cut-off that gives this accuracy, if any does."""
        enough = np.flatnonzero(self.accuracy >= accuracy)
        return int(enough[-1]) if len(enough) else None


def threshold_for_precision(scores: ArrayLike, is_positive: ArrayLike, precision: float) -> float:
    """The lowest threshold at which the rows that reach it have this precision."""
    check_share(precision, "precision")
    curve = coverage_curve(*paired(scores, is_positive, "scores and is_positive"))
    position = curve.widest(precision)
    if position is None:
        raise InputError(
            f"No threshold gives precision={precision} on these rows; "
            f"the best is {curve.accuracy.max(initial=0):.3f}."
        )
    return float(curve.cutoff[position])


def reliability_curve(confidence: ArrayLike, correct: ArrayLike, bins: int = 15) -> Reliability:
    """Accuracy against confidence, in bins of equal width."""
    confidence, correct = paired(confidence, correct, "confidence and correct")
    check_count(bins, "bins")
    index = np.clip(np.ceil(confidence * bins).astype(int) - 1, 0, bins - 1)
    rows = np.bincount(index)
    used = rows > 0
    confidence, accuracy = (np.bincount(index, x)[used] / rows[used] for x in (confidence, correct))
    return Reliability(confidence, accuracy, rows[used])


def expected_calibration_error(confidence: ArrayLike, correct: ArrayLike, bins: int = 15) -> float:
    """The mean distance between confidence and accuracy, over the rows of the reliability curve."""
    curve = reliability_curve(confidence, correct, bins)
    return float(np.abs(curve.confidence - curve.accuracy) @ curve.rows / max(curve.rows.sum(), 1))


def coverage_curve(confidence: ArrayLike, correct: ArrayLike) -> Coverage:
    """What each cut-off on confidence would keep. Rows of equal confidence stay together."""
    confidence, correct = paired(confidence, correct, "confidence and correct")
    negated, group = np.unique(-confidence, return_inverse=True)
    kept = np.bincount(group).cumsum()
    return Coverage(-negated, kept / len(confidence), np.bincount(group, correct).cumsum() / kept)
