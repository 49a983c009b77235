"""Choosing among trials: their best average, and the smallest model that is as good as the best."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.evaluation.calibration import fit_temperature, probabilities_from
from keras_textclf.selection.ensemble import ensemble, fit_weights
from keras_textclf.selection.trials import Trial

#: A member with a smaller share is not worth its size.
_LEAST_SHARE = 0.06


@dataclass(eq=False)
class Blend(Trial):
    """An ensemble, scored from its members' held-out probabilities before it is built."""

    shares: dict[Trial, float] = field(default_factory=dict)
    temperature: float = 1.0

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> "Blend":
        """Of those of `trials`, all scored on the same folds, that earn a share."""
        members, split, targets = list(trials), trials[0].split, trials[0].targets
        logits = np.stack([member.logits for member in members])
        while (weights := fit_weights(logits, targets)).min() < _LEAST_SHARE:
            del members[weights.argmin()]
            logits = np.delete(logits, weights.argmin(), axis=0)
        mixed = np.tensordot(weights, logits, 1)
        temperature = fit_temperature(mixed, targets)
        probabilities = probabilities_from(mixed / temperature, split.multi_label)
        ends = np.cumsum([len(rows) for rows in members[0].predictions])
        shares = dict(sorted(zip(members, weights.tolist(), strict=True), key=lambda x: -x[1]))
        return cls(
            "ensemble",
            split,
            predictions=np.split(probabilities, ends[:-1]),
            seconds=sum(member.seconds for member in members),
            latency_ms=sum(member.latency_ms for member in members),
            size=sum(member.size for member in members),
            note=", ".join(f"{share:.0%} {member.name}" for member, share in shares.items()),
            shares=shares,
            temperature=temperature,
        )

    def build(self, fold: int = 0) -> TextClassifier:
        members = [member.models[fold] for member in self.shares]
        model = ensemble(members, list(self.shares.values()))
        model.head.temperature.assign(self.temperature)
        return model


def smallest_of_best(trials: Sequence[Trial]) -> Trial:
    """The smallest trial that is within one standard error of the best, row for row."""
    best = min((trial.errors for trial in trials), key=np.mean)

    def is_tied(trial: Trial) -> bool:
        gaps = trial.errors - best
        return gaps.mean() <= gaps.std() / np.sqrt(len(gaps))

    return min(filter(is_tied, trials), key=lambda trial: (trial.size, trial.errors.mean()))
