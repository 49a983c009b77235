"""Probabilities that can be taken at face value, and the cut-offs to apply to them.

`targets` is a column index per row, or a 0/1 matrix when a row can have several labels. A negative
index stands for a label that has no column; the loss and the temperature leave such rows out.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from keras_textclf.errors import InputError
from keras_textclf.evaluation.checks import as_scores, as_targets, check_count, check_share, paired

_TEMPERATURE_LIMIT = 100.0
_LOG_TEMPERATURE_VARIANCE = 4.0
# A label with this many positives has as much say in its threshold as all the labels together.
_POSITIVES_TO_TRUST = 20
_THRESHOLD_LOGITS = np.linspace(-8, 8, 161)
_THRESHOLD_BLUR = 0.25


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


def probabilities_from(logits: ArrayLike, multi_label: bool) -> np.ndarray:
    """A sigmoid of each logit, or a softmax over each row. Float32 stays float32."""
    logits = np.asarray(logits)
    if multi_label:
        small = np.exp(-np.abs(logits))
        return np.where(logits >= 0, 1, small) / (1 + small)
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def log_loss(
    logits: ArrayLike,
    targets: ArrayLike,
    temperature: float = 1.0,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Mean cross-entropy of `logits / temperature`: per row, or per row and label for a matrix."""
    if not temperature > 0:
        raise InputError(f"temperature must be above 0, not {temperature!r}.")
    logits, targets, weights = _usable_rows(logits, targets, sample_weight)
    if not len(logits):
        return float("nan")
    logits = logits / temperature
    if targets.ndim == 2:
        softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        losses = (softplus - targets * logits).mean(axis=1)
    else:
        logits -= logits.max(axis=1, keepdims=True)
        losses = np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(len(logits)), targets]
    return float(np.average(losses, weights=weights))


def fit_temperature(
    logits: ArrayLike, targets: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    """The divisor of the logits, from 0.01 to 100, that minimises the loss on these rows.

    Targets are softened as in Platt scaling, so n rows without a mistake earn a confidence of
    about (n + 1) / (n + 2), and a weak prior settles what the rows leave open. With no rows, or
    with logits that are not finite, the answer is 1.
    """
    logits, targets, weights = _usable_rows(logits, targets, sample_weight)
    multi_label = targets.ndim == 2
    if not len(logits) or not np.isfinite(logits).all():
        return 1.0
    if not multi_label:
        logits -= logits.max(axis=1, keepdims=True)
    wanted = weights @ (_softened(logits, targets, weights) * logits).sum(axis=1)

    # Newton's method on the logarithm of 1 / temperature, inside a bracket that closes on the root.
    high = float(np.log(_TEMPERATURE_LIMIT))
    low, position = -high, 0.0
    for _ in range(40):
        scale = np.exp(position)
        probabilities = probabilities_from(scale * logits, multi_label)
        terms = probabilities * logits
        mean = terms.sum(axis=1)
        squared_mean = (terms**2).sum(axis=1) if multi_label else mean**2
        variance = np.maximum((terms * logits).sum(axis=1) - squared_mean, 0)
        slope = scale * (weights @ mean - wanted) + position / _LOG_TEMPERATURE_VARIANCE
        curvature = scale**2 * (weights @ variance) + max(slope, 0) + 1 / _LOG_TEMPERATURE_VARIANCE
        low, high = (low, position) if slope > 0 else (position, high)
        step = np.clip(-slope / curvature, -1.5, 1.5)
        if not low <= position + step <= high:
            step = (low + high) / 2 - position
        position += step
        if abs(step) < 1e-3:
            break
    return float(np.exp(-position))


def fit_offsets(logits: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """What to add to each label's logit, if anything, for it to win `expected` of these rows."""
    offsets = np.zeros(logits.shape[1], np.float32)
    wanted = np.minimum(np.round(expected).astype(int), len(logits) - 1)
    for label in np.flatnonzero(wanted):
        shortfalls = np.sort(np.delete(logits, label, axis=1).max(axis=1) - logits[:, label])
        offsets[label] = max(shortfalls[wanted[label] - 1 : wanted[label] + 1].mean(), 0)
    return offsets


def fit_thresholds(probabilities: ArrayLike, targets: ArrayLike) -> np.ndarray:
    """A float32 threshold per label that maximises its F1 on a multi-label set.

    Each label's curve of F1 against threshold is smoothed, then blended with the mean curve of all
    labels. The fewer positives a label has, the more it follows the mean.
    """
    probabilities = as_scores(probabilities, "probabilities")
    positive = as_targets(targets, probabilities.shape) > 0.5
    if positive.ndim != 2:
        raise InputError(
            "targets must be a 0/1 matrix: thresholds are fitted for multi-label data."
        )
    grid = probabilities_from(_THRESHOLD_LOGITS, multi_label=True).astype(np.float32)
    support = positive.sum(axis=0)
    if not support.any():
        return np.full(len(support), 0.5, np.float32)

    def reaching(scores: np.ndarray) -> np.ndarray:
        return len(scores) - np.searchsorted(np.sort(scores), grid)

    curves = np.array(
        [
            2 * reaching(scores[wanted]) / np.maximum(reaching(scores) + wanted.sum(), 1)
            for scores, wanted in zip(probabilities.T, positive.T, strict=True)
        ]
    )
    blur = np.exp(-0.5 * ((_THRESHOLD_LOGITS[:, None] - _THRESHOLD_LOGITS) / _THRESHOLD_BLUR) ** 2)
    curves = curves @ (blur / blur.sum(axis=0))
    trust = support / (support + _POSITIVES_TO_TRUST)
    shared = np.average(curves, axis=0, weights=trust)
    blended = shared + trust[:, None] * (curves - shared)
    towards_half = 1e-4 * np.abs(_THRESHOLD_LOGITS)
    return grid[(blended - towards_half).argmax(axis=1)]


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


def _usable_rows(
    logits: ArrayLike, targets: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Copies of the rows that count, with weights that add up to the effective number of rows."""
    logits = as_scores(logits, "logits")
    targets = as_targets(targets, logits.shape)
    weights = np.ones(len(logits)) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (len(logits),) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"sample_weight must be {len(logits)} numbers, none of them negative.")
    usable = (weights > 0) & (targets.ndim == 2 or targets >= 0)
    weights = weights[usable]
    weights *= weights.sum() / (weights @ weights or 1)
    return logits[usable].astype(float, copy=False), targets[usable], weights


def _softened(logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Target probabilities that allow for one more mistake than these rows show."""
    if targets.ndim == 2:
        positives = weights @ targets.sum(axis=1)
        negatives = weights.sum() * targets.shape[1] - positives
        return np.where(targets > 0.5, 1 - 1 / (positives + 2), 1 / (negatives + 2))
    rows, doubt = np.arange(len(logits)), 1 / (weights.sum() + 2)
    rivals = logits.copy()
    rivals[rows, targets] = -np.inf
    soft = np.zeros_like(logits)
    soft[rows, rivals.argmax(axis=1)] = doubt
    soft[rows, targets] += 1 - doubt
    return soft
