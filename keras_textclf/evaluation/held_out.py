"""A model's logits for rows that it had not learned, and all that may be concluded from them."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from keras_textclf.evaluation.metrics import macro_f1, wilson_interval
from keras_textclf.heads import Head

_TEMPERATURE_LIMIT = 100.0
#: How far the logarithm of the temperature is expected to be from 0, and from an earlier one's.
_WIDE_VARIANCE, _NARROW_VARIANCE = 4.0, 0.1
#: Up to this many rows, confidence is lowered by this many standard errors; beyond, by ever fewer.
_CAUTION_ROWS, _CAUTION = 50, 2.0
#: The most that caution may multiply the temperature by.
_MOST_DOUBT = 8.0
#: Fewer rows than this cannot show a model to be useless.
_LEAST_JUDGED_ROWS = 50
#: A model must make the rows' labels likelier than their frequencies do: by this many nats for
#: each row, or in all by this many, which is about three standard errors.
_EVIDENCE_PER_ROW, _ENOUGH_EVIDENCE = 0.01, 5.0


@dataclass(frozen=True, eq=False)
class HeldOut:
    head: Head
    logits: np.ndarray
    #: Hard targets.
    targets: np.ndarray
    weights: np.ndarray
    #: The share of the rows that is left once near-duplicates are counted as one.
    distinct_share: float = 1.0

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays = zip(*((part.logits, part.targets, part.weights) for part in parts), strict=True)
        logits, targets, weights = map(np.concatenate, arrays)
        share = np.average([p.distinct_share for p in parts], weights=list(map(len, parts)))
        return cls(parts[0].head, logits, targets, weights, float(share))

    def __len__(self) -> int:
        return len(self.logits)

    @property
    def distinct_rows(self) -> float:
        return len(self) * self.distinct_share

    def only(self, rows: np.ndarray) -> Self:
        return dataclasses.replace(
            self, logits=self.logits[rows], targets=self.targets[rows], weights=self.weights[rows]
        )

    def with_logits(self, logits: np.ndarray) -> Self:
        return dataclasses.replace(self, logits=logits)

    def at(self, temperature: float) -> Self:
        return self.with_logits(self.logits / np.float32(temperature))

    @property
    def probabilities(self) -> np.ndarray:
        return self.head.probabilities(self.logits)

    @property
    def flags(self) -> np.ndarray:
        return self.head.flags(self.targets)

    @property
    def errors(self) -> np.ndarray:
        """Each row's squared error, which varies less than its log loss or its verdict."""
        return np.square(self.probabilities - self.flags).sum(axis=1)

    def is_as_good_as(self, other: Self, standard_errors: float) -> bool:
        """Whether its error is higher by no more than this, compared row for row."""
        gaps = self.errors - other.errors
        return bool(gaps.mean() <= standard_errors * gaps.std() / np.sqrt(len(gaps)))

    @property
    def spread(self) -> float:
        return self.head.spread(self.logits)

    @property
    def loss(self) -> float:
        """The mean cross-entropy."""
        usable = self._usable()
        if not len(usable):
            return float("nan")
        losses = self.head.losses(usable.logits, usable.targets)
        return float(np.average(losses, weights=usable.weights))

    def fit_thresholds(self) -> np.ndarray:
        return self.head.fit_thresholds(self.probabilities, self.targets)

    def scores(self, thresholds: np.ndarray) -> tuple[float, float]:
        """The share of rows whose answer is right in full, and the macro-F1."""
        decided, flags = self.head.decide(self.probabilities, thresholds), self.flags
        return float((decided == flags).all(axis=1).mean()), macro_f1(decided, flags)

    def best_temperature(self) -> float:
        """The divisor of the logits, from 0.01 to 100, that minimises the loss on these rows."""
        return self._temperature(1.0, _WIDE_VARIANCE)

    def safe_temperature(self, earlier: float | None = None) -> float:
        """The temperature to give a model.

        A few rows may flatter it by luck, so the fewer they are, the further it errs towards
        doubt. An `earlier` temperature, which more rows stand behind, is moved only as far as
        these rows warrant.
        """
        if earlier is not None:
            return self._temperature(earlier, _NARROW_VARIANCE)
        best, rows = self.best_temperature(), self.distinct_rows
        decided = self.head.decide(self.probabilities, self.head.default_thresholds)
        accuracy = float((decided == self.flags).all(axis=1).mean())
        caution = _CAUTION * min(2 * _CAUTION_ROWS / (_CAUTION_ROWS + rows), 1)
        doubt = accuracy - wilson_interval(accuracy, rows, caution)[0]
        if doubt < 0.002:
            return best

        def confidence(temperature: float) -> float:
            return float(self.head.confidence(self.at(temperature).probabilities, decided).mean())

        wanted, low, high = confidence(best) - doubt, best, _MOST_DOUBT * best
        while high > 1.002 * low:
            middle = (low * high) ** 0.5
            low, high = (middle, high) if confidence(middle) > wanted else (low, middle)
        return low

    def fit_offsets(self, expected: np.ndarray) -> np.ndarray:
        """What to add to each label's logit, if anything, for it to win `expected` of the rows."""
        offsets = np.zeros(len(expected), np.float32)
        wanted = np.minimum(np.round(expected).astype(int), len(self) - 1)
        for label in np.flatnonzero(wanted):
            rivals = np.delete(self.logits, label, axis=1).max(axis=1)
            shortfalls = np.sort(rivals - self.logits[:, label])
            offsets[label] = max(shortfalls[wanted[label] - 1 : wanted[label] + 1].mean(), 0)
        return offsets

    def baseline(self) -> Self:
        """What a model would say that knew only how common each label is."""
        shares = (self.head.counts(self.targets) + 0.5) / (len(self) + 1)
        return self.with_logits(np.broadcast_to(self.head.logits(shares[None]), self.logits.shape))

    def is_useless(self, thresholds: np.ndarray) -> bool:
        """Whether these rows show a model that does no better than the commonest label."""
        if self.distinct_rows < _LEAST_JUDGED_ROWS:
            return False
        baseline = self.baseline()
        scores = self.scores(thresholds), baseline.scores(self.head.default_thresholds)
        if np.less_equal(*scores).all():
            return True
        # Label shares that were counted on these very rows gain half a nat each by that.
        evidence = (baseline.loss - self.at(self.best_temperature()).loss) * self.distinct_rows
        evidence = evidence * self.head.choices_per_text + (len(self.head.names) - 1) / 2
        needed = min(_EVIDENCE_PER_ROW * self.distinct_rows, _ENOUGH_EVIDENCE)
        return evidence < needed and not self._clearly_beats(baseline, thresholds)

    def _clearly_beats(self, baseline: Self, thresholds: np.ndarray) -> bool:
        """Whether the accuracy is three standard errors above the baseline's."""
        chance = baseline.scores(self.head.default_thresholds)[0]
        return self.scores(thresholds)[0] > chance + 3 * np.sqrt(
            chance * (1 - chance) / self.distinct_rows
        )

    def _usable(self) -> Self:
        """The rows that have a loss, with weights that add up to their effective number."""
        rows = (self.weights > 0) & self.head.known(self.targets)
        weights = self.weights[rows].astype(float)
        weights *= self.distinct_share * weights.sum() / (weights @ weights or 1)
        return type(self)(self.head, self.logits[rows].astype(float), self.targets[rows], weights)

    def _temperature(self, prior: float, variance: float) -> float:
        """The most probable temperature, if its logarithm has this variance around the prior's.

        Targets are softened as in Platt scaling, so n rows without a mistake earn a confidence of
        about (n + 1) / (n + 2). The prior settles what the rows leave open.
        """
        usable, head = self._usable(), self.head
        if not len(usable) or not np.isfinite(usable.logits).all():
            return prior
        logits, weights = head.centred(usable.logits), usable.weights
        wanted = weights @ (head.softened(logits, usable.targets, weights) * logits).sum(axis=1)

        # Newton's method on the logarithm of 1 / temperature, in a bracket that closes on the root.
        high, centre = float(np.log(_TEMPERATURE_LIMIT)), -float(np.log(prior))
        low, position = -high, float(np.clip(centre, -high, high))
        for _ in range(40):
            scale = np.exp(position)
            probabilities = head.probabilities(scale * logits)
            found = weights @ (probabilities * logits).sum(axis=1)
            slope = scale * (found - wanted) + (position - centre) / variance
            information = scale**2 * (weights @ head.logit_variance(logits, probabilities))
            curvature = information + max(slope, 0) + 1 / variance
            if slope > 0:
                high = position
            else:
                low = position
            step = np.clip(-slope / curvature, -1.5, 1.5)
            if not low <= position + step <= high:
                step = (low + high) / 2 - position
            position += step
            if abs(step) < 1e-3:
                break
        return float(np.exp(-position))
