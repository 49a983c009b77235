"""One label for each text. A hard target is a column number, or -1 for an unknown label."""

from typing import Any

import numpy as np

from keras_textclf.errors import InputError
from keras_textclf.heads.base import Head, Loss, relative_entropy
from keras_textclf.text.arrays import Array

#: A label is rare once the commonest has this many times its rows.
_SKEW = 20


class SingleLabel(Head):
    kind = "single_label"
    multi_label = False
    activation = "softmax"
    keras_metric = "CategoricalAccuracy"
    metric = "accuracy"
    default_threshold = 0.0

    def _check_matrix(self, matrix: np.ndarray) -> None:
        if len(bad := np.flatnonzero(abs(matrix.sum(axis=1) - 1) > 1e-3)):
            raise InputError(f"labels[{bad[0]}] does not sum to 1, and the model is single-label.")

    def _from_cells(self, rows: np.ndarray, columns: np.ndarray, count: int) -> np.ndarray:
        return columns

    def harden(self, targets: np.ndarray) -> np.ndarray:
        return targets.argmax(axis=1).astype(np.int32) if targets.dtype.kind == "f" else targets

    def flags(self, targets: np.ndarray) -> np.ndarray:
        return targets[:, None] == np.arange(len(self.names))

    def cells(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(self.known(targets))
        return rows, targets[rows]

    def known(self, targets: np.ndarray) -> np.ndarray:
        return targets >= 0

    @property
    def choices_per_text(self) -> int:
        return 1

    def prior_logits(self, shares: np.ndarray, loss: Loss) -> np.ndarray:
        smoothed = shares * (1 - loss.label_smoothing) + loss.label_smoothing / len(shares)
        return self.centred(self.logits(smoothed[None]))[0]

    def keras_loss(self, loss: Loss) -> dict[str, Any]:
        config = {"label_smoothing": loss.label_smoothing}
        return {"class_name": "CategoricalCrossentropy", "config": config}

    def rare_labels(self, counts: np.ndarray) -> np.ndarray:
        return (counts > 0) & (counts * _SKEW < counts.max())

    def divergence(self, before: Array, after: Array, xp: Any) -> Array:
        return xp.sum(relative_entropy(before, after, xp), axis=1)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    def logits(self, probabilities: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(probabilities, 1e-30, dtype=float))

    def log_odds(self, probabilities: np.ndarray, column: int) -> np.ndarray:
        # The other columns keep their precision long after 1 - p has been rounded to zero.
        tiny = float(np.finfo(probabilities.dtype).tiny)
        rest = np.delete(probabilities, column, axis=1).sum(axis=1, dtype=float)
        return np.log(probabilities[:, column].astype(float) + tiny) - np.log(rest + tiny)

    def centred(self, logits: Array, xp: Any = np) -> Array:
        return logits - xp.mean(logits, axis=1, keepdims=True)

    def losses(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        logits = logits - logits.max(axis=1, keepdims=True)
        return np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(len(logits)), targets]

    def chosen(self, probabilities: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, int]:
        return np.take_along_axis(probabilities, targets[:, None], axis=1), len(self.names) - 1

    def logit_variance(self, logits: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        mean = (probabilities * logits).sum(axis=1, keepdims=True)
        return (probabilities * np.square(logits - mean)).sum(axis=1)

    def softened(self, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        rows, doubt = np.arange(len(logits)), 1 / (weights.sum() + 2)
        rivals = logits.copy()
        rivals[rows, targets] = -np.inf
        soft = np.zeros_like(logits)
        soft[rows, rivals.argmax(axis=1)] = doubt
        soft[rows, targets] += 1 - doubt
        return soft

    def decide(self, probabilities: Array, thresholds: Array, xp: Any = np) -> Array:
        """The most probable label that reaches its threshold, or of all if none does."""
        if np.any(thresholds):
            reached = probabilities >= thresholds
            eligible = reached | ~xp.any(reached, axis=1, keepdims=True)
            probabilities = xp.where(eligible, probabilities, -1.0)
        best = xp.argmax(probabilities, axis=1)
        return xp.equal(best[:, None], xp.arange(len(self.names)))

    def confidence(self, probabilities: Array, decided: Array, xp: Any = np) -> Array:
        return xp.max(xp.where(decided, probabilities, 0.0), axis=1)

    def margins(self, probabilities: np.ndarray) -> np.ndarray:
        second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
        return first - second

    def named(self, decided: np.ndarray) -> list[Any]:
        return [self.names[column] for column in decided.argmax(axis=1).tolist()]
