"""Any number of labels for each text, each decided by itself. Hard targets are a 0/1 matrix."""

from itertools import compress
from typing import Any

import numpy as np

from keras_textclf.heads.base import Head, Loss, relative_entropy
from keras_textclf.text.arrays import Array

#: A label with this many positives has as much say in its threshold as all the labels together.
_POSITIVES_TO_TRUST = 20
_THRESHOLD_LOGITS = np.linspace(-8, 8, 161)
_THRESHOLD_BLUR = 0.25


class MultiLabel(Head):
    kind = "multi_label"
    multi_label = True
    activation = "sigmoid"
    keras_metric = "BinaryAccuracy"
    metric = "macro_f1"
    default_threshold = 0.5

    def _from_cells(self, rows: np.ndarray, columns: np.ndarray, count: int) -> np.ndarray:
        targets = np.zeros((count, len(self.names)), np.uint8)
        targets[rows[columns >= 0], columns[columns >= 0]] = 1
        return targets

    def harden(self, targets: np.ndarray) -> np.ndarray:
        return (targets >= 0.5).astype(np.uint8) if targets.dtype.kind == "f" else targets

    def flags(self, targets: np.ndarray) -> np.ndarray:
        return targets > 0

    def cells(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, columns = np.nonzero(targets)
        return rows, columns

    def known(self, targets: np.ndarray) -> np.ndarray:
        return np.ones(len(targets), bool)

    @property
    def choices_per_text(self) -> int:
        return len(self.names)

    def prior_logits(self, shares: np.ndarray, loss: Loss) -> np.ndarray:
        return loss.margin * (2 * shares - 1) if loss.margin else self.logits(shares)

    def keras_loss(self, loss: Loss) -> dict[str, Any]:
        """Without smoothing, which would outweigh the rows of a rare label."""
        if loss.margin:
            return {"class_name": "keras_textclf>LogitHinge", "config": {"margin": loss.margin}}
        return {"class_name": "BinaryCrossentropy", "config": {}}

    def rare_labels(self, counts: np.ndarray) -> np.ndarray:
        """None: each label's threshold deals with skew."""
        return np.zeros(len(counts), bool)

    def divergence(self, before: Array, after: Array, xp: Any) -> Array:
        terms = relative_entropy(before, after, xp) + relative_entropy(1 - before, 1 - after, xp)
        return xp.mean(terms, axis=1)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        small = np.exp(-np.abs(logits))
        return np.where(logits >= 0, 1, small) / (1 + small)

    def logits(self, probabilities: np.ndarray) -> np.ndarray:
        present = np.maximum(probabilities, 1e-30, dtype=float)
        return np.log(present / np.maximum(1 - present, 1e-7))

    def log_odds(self, probabilities: np.ndarray, column: int) -> np.ndarray:
        return self.logits(probabilities[:, column])

    def centred(self, logits: Array, xp: Any = np) -> Array:
        return logits

    def losses(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        return (softplus - targets * logits).mean(axis=1)

    def chosen(self, probabilities: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, int]:
        return np.where(self.flags(targets), probabilities, 1 - probabilities), 1

    def logit_variance(self, logits: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        return (probabilities * (1 - probabilities) * np.square(logits)).sum(axis=1)

    def softened(self, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        positives = weights @ targets.sum(axis=1)
        negatives = weights.sum() * targets.shape[1] - positives
        return np.where(targets > 0, 1 - 1 / (positives + 2), 1 / (negatives + 2))

    def fit_thresholds(self, probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """For each label, the threshold that maximises its F1.

        Each label's curve of F1 against threshold is smoothed, then blended with a shared curve,
        halfway between those of macro-F1 and micro-F1. The fewer positives a label has, the more
        it follows that one.
        """
        positive = self.flags(targets)
        support = positive.sum(axis=0)
        if not support.any():
            return self.default_thresholds
        grid = self.probabilities(_THRESHOLD_LOGITS).astype(np.float32)

        def reaching(scores: np.ndarray) -> np.ndarray:
            return len(scores) - np.searchsorted(np.sort(scores), grid)

        columns = list(zip(probabilities.T, positive.T, strict=True))
        hits = np.array([reaching(scores[wanted]) for scores, wanted in columns])
        mentions = np.array([reaching(scores) + wanted.sum() for scores, wanted in columns])
        distances = _THRESHOLD_LOGITS[:, None] - _THRESHOLD_LOGITS
        blur = np.exp(-0.5 * (distances / _THRESHOLD_BLUR) ** 2)
        blur /= blur.sum(axis=0)
        curves = 2 * hits / np.maximum(mentions, 1) @ blur
        micro = 2 * hits.sum(axis=0) / mentions.sum(axis=0) @ blur
        trust = support / (support + _POSITIVES_TO_TRUST)
        shared = (np.average(curves, axis=0, weights=trust) + micro) / 2
        blended = shared + trust[:, None] * (curves - shared)
        towards_half = 1e-4 * np.abs(_THRESHOLD_LOGITS)
        return grid[(blended - towards_half).argmax(axis=1)]

    def decide(self, probabilities: Array, thresholds: Array, xp: Any = np) -> Array:
        """Every label that reaches its threshold."""
        return probabilities >= thresholds

    def confidence(self, probabilities: Array, decided: Array, xp: Any = np) -> Array:
        """That of the whole set, with the labels taken as independent."""
        return xp.prod(xp.where(decided, probabilities, 1 - probabilities), axis=1)

    def margins(self, probabilities: np.ndarray) -> np.ndarray:
        return np.abs(2 * probabilities - 1).min(axis=1)

    def named(self, decided: np.ndarray) -> list[Any]:
        return [list(compress(self.names, row)) for row in decided.tolist()]
