"""Accuracy and F1 on arrays, and the full evaluation against the user's own labels."""

import dataclasses
from collections import Counter
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from keras_textclf.checks import as_scores
from keras_textclf.data.examples import as_list
from keras_textclf.data.labels import plain_label
from keras_textclf.errors import InputError
from keras_textclf.evaluation.calibration import coverage_curve, expected_calibration_error
from keras_textclf.evaluation.results import Confusion, Evaluation, LabelScore, OperatingPoint
from keras_textclf.heads import Head

_ACCURACY_LEVELS = (0.9, 0.95, 0.99)
_Z_95 = 1.959964


def macro_f1(predicted: np.ndarray, expected: np.ndarray) -> float:
    """For two matrices of flags: the mean F1 of the labels that either has at least once."""
    if predicted.shape != expected.shape:
        raise ValueError("predicted and expected must have the same shape.")
    return _mean_f1(predicted, expected, np.arange(expected.shape[1]))[0]


def wilson_interval(share: float, rows: float, z: float = _Z_95) -> tuple[float, float]:
    """The interval, of `z` standard errors, of a share that was measured on this many rows."""
    pull = z**2 / rows
    reach = (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    low, high = ((share + pull / 2 + sign * reach) / (1 + pull) for sign in (-1, 1))
    return max(0.0, min(low, share)), min(1.0, max(high, share))


def evaluate_predictions(
    probabilities: ArrayLike, labels: Any, head: Head, thresholds: np.ndarray
) -> Evaluation:
    """Compare a model's probabilities with the true labels, given as the user has them."""
    probabilities = as_scores(probabilities, "probabilities", len(head.names))
    if not np.isfinite(probabilities).all():
        raise InputError("probabilities must be finite.")
    rows = len(probabilities)
    if not rows:
        raise InputError("There is nothing to evaluate: probabilities has no rows.")
    expected, unseen = _expected(labels, head)
    if len(expected) != rows:
        raise InputError(f"labels has {len(expected):,} rows, but there are {rows:,} predictions.")
    names = [*map(plain_label, head.names), *unseen]
    decided = head.decide(probabilities, np.asarray(thresholds, probabilities.dtype))
    predicted = np.pad(decided, ((0, 0), (0, len(unseen))))
    correct = (predicted == expected).all(axis=1)
    confidence = head.confidence(probabilities.astype(float), decided)

    hits, given, support = (flags.sum(0) for flags in (predicted & expected, predicted, expected))
    scores = _ratio(hits, given), _ratio(hits, support), _ratio(2 * hits, given + support), support
    exact = float(correct.mean())
    macro, macro_interval = _mean_f1(predicted, expected, np.arange(len(names)))
    micro, micro_interval = _mean_f1(predicted, expected, np.zeros(len(names), int))
    return Evaluation(
        rows=rows,
        multi_label=head.multi_label,
        accuracy=exact,
        macro_f1=macro,
        micro_f1=micro,
        intervals={
            "accuracy": wilson_interval(exact, rows),
            "macro_f1": macro_interval,
            "micro_f1": micro_interval,
        },
        calibration_error=expected_calibration_error(confidence, correct),
        per_label=list(map(LabelScore, names, *(column.tolist() for column in scores))),
        confusions=_confusions(expected[~correct], predicted[~correct], names),
        coverage=_operating_points(confidence, correct),
        unseen_labels=unseen,
        expected=expected,
        predicted=predicted,
        confidence=confidence,
        correct=correct,
    )


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.maximum(whole, 1)


def _expected(labels: Any, head: Head) -> tuple[np.ndarray, list[Any]]:
    """The labels as a boolean matrix, and those that needed a column beyond the model's."""
    labels = as_list(labels, "labels")
    unseen = list({str(label): label for row in head.unseen(labels) for label in row}.values())
    widened = dataclasses.replace(head, names=[*head.names, *unseen])
    return widened.flags(widened.harden(widened.encode(labels))), unseen


def _mean_f1(
    predicted: np.ndarray, expected: np.ndarray, groups: np.ndarray
) -> tuple[float, tuple[float, float]]:
    """The mean F1 over groups of columns, with its 95% interval.

    The delta method gives the variance. The interval is Wilson's for the number of rows at which a
    plain share would vary as much, which keeps it between 0 and 1 and open at a perfect score.
    """
    rows, columns = np.nonzero(predicted | expected)
    group = groups[columns]
    hit = predicted[rows, columns] & expected[rows, columns]
    mentions = np.bincount(group, 1 + hit)
    f1 = _ratio(np.bincount(group, 2 * hit), mentions)
    present = int(np.count_nonzero(mentions)) or 1
    mean = float(f1.sum() / present)
    influence = np.bincount(rows, (2 * hit - f1[group] * (1 + hit)) / mentions[group]) / present
    variance = float(influence @ influence)
    return mean, wilson_interval(mean, mean * (1 - mean) / variance if variance else len(expected))


def _confusions(expected: np.ndarray, predicted: np.ndarray, names: list[Any]) -> list[Confusion]:
    """Every pair of a missed and a wrongly given label, commonest first."""
    pairs: Counter[tuple[int, int]] = Counter()
    for missed, extra in zip(expected & ~predicted, predicted & ~expected, strict=True):
        pairs.update(product(np.flatnonzero(missed).tolist(), np.flatnonzero(extra).tolist()))
    ranked = sorted(pairs.items(), key=lambda item: (-item[1], item[0]))
    return [Confusion(names[true], names[given], rows) for (true, given), rows in ranked]


def _operating_points(confidence: np.ndarray, correct: np.ndarray) -> list[OperatingPoint]:
    curve = coverage_curve(confidence, correct)
    return [
        OperatingPoint(level, 0.0, None)
        if (at := curve.widest(level)) is None
        else OperatingPoint(level, float(curve.share[at]), float(curve.cutoff[at]))
        for level in _ACCURACY_LEVELS
    ]
