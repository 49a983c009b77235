"""Choosing among trials: their best average, and the smallest model that is as good as the best."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.search.trials import Trial
from keras_textclf.transform.ensemble import ensemble, fit_weights

#: A member with a smaller share is not worth its size.
_LEAST_SHARE = 0.06


@dataclass(eq=False)
class Blend(Trial):
    """An ensemble, scored from its members' held-out logits before it is built."""

    shares: dict[Trial, float] = field(default_factory=dict)

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> "Blend":
        """Of those of `trials`, all scored on the same folds, that earn a share."""
        members, held = list(trials), [trial.held_out for trial in trials]
        while (weights := fit_weights(held)).min() < _LEAST_SHARE:
            del members[weights.argmin()], held[weights.argmin()]
        mixed = held[0].with_logits(np.tensordot(weights, [one.logits for one in held], 1))
        ends = np.cumsum([len(fold) for fold in members[0].folds])
        shares = dict(sorted(zip(members, weights.tolist(), strict=True), key=lambda x: -x[1]))
        return cls(
            "ensemble",
            members[0].split,
            folds=[mixed.only(rows) for rows in np.split(np.arange(len(mixed)), ends[:-1])],
            seconds=sum(member.seconds for member in members),
            latency_ms=sum(member.latency_ms for member in members),
            size=sum(member.size for member in members),
            note=", ".join(f"{share:.0%} {member.name}" for member, share in shares.items()),
            shares=shares,
            temperature=mixed.safe_temperature(),
        )

    def build(self, fold: int = 0) -> TextClassifier:
        members = [member.models[fold] for member in self.shares]
        model = ensemble(members, list(self.shares.values()))
        model.calibration.temperature.assign(self.temperature)
        return model


def smallest_of_best(trials: Sequence[Trial]) -> Trial:
    """The smallest trial that is within one standard error of the best. Under `max_size` an
    ensemble is no larger than its members, but it must still be clearly better than each."""
    best = min((trial.held_out for trial in trials), key=lambda held: held.errors.mean())
    tied = [trial for trial in trials if trial.held_out.is_as_good_as(best, standard_errors=1)]
    tied = [one for one in tied if not (isinstance(one, Blend) and one.shares.keys() & tied)]
    return min(tied, key=lambda trial: (trial.size, trial.held_out.errors.mean()))
