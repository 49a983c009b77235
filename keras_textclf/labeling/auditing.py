"""Finding wrong labels, from what a model says of rows that it has not learned."""

import dataclasses
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.data.examples import Examples
from keras_textclf.errors import InputError
from keras_textclf.evaluation.held_out import HeldOut
from keras_textclf.evaluation.metrics import evaluate_predictions
from keras_textclf.evaluation.tables import Tabular
from keras_textclf.evaluation.terminal import clipped, format_table, printable
from keras_textclf.models import get_builder
from keras_textclf.training.verdict import quiet_fit

#: The temperatures that are tried, the rounds of fitting at each, and the one that ranks the rows.
_TEMPERATURES, _ROUNDS, _RANKING_TEMPERATURE = np.geomspace(0.1, 1.3, 20), 30, 1.5
_SHOWN_ROWS, _SHOWN_OVERLAPS, _SHOWN_WIDTH = 10, 5, 60
#: Two labels overlap if this share of their rows, and this many, are taken for each other.
_OVERLAP_SHARE, _OVERLAP_ROWS = 0.05, 4


class Suspect(NamedTuple):
    #: The position in the data, from 0.
    row: int
    text: str
    label: Any
    suggested: Any
    #: The probability that `label` is wrong.
    score: float


class Overlap(NamedTuple):
    """Two labels, and the number and the share of their rows that are taken for each other."""

    first: Any
    second: Any
    rows: int
    share: float


@dataclass(frozen=True, repr=False)
class Audit(Tabular, Sequence[Suspect]):
    """The rows to which the model would give another label, the likeliest to be wrong first."""

    suspects: list[Suspect]
    #: About how many of all the `rows` have a wrong label.
    estimated_wrong: int
    rows: int
    overlaps: list[Overlap]

    def __len__(self) -> int:
        return len(self.suspects)

    def __getitem__(self, index: Any) -> Any:
        return self.suspects[index]

    def records(self) -> list[dict[str, Any]]:
        return [suspect._asdict() for suspect in self.suspects]

    def _caption(self) -> str:
        share = self.estimated_wrong / self.rows
        return f"About {self.estimated_wrong:,} of {self.rows:,} labels ({share:.1%}) look wrong."

    def summary(self) -> str:
        """The estimate, and the labels that overlap most."""
        pairs = [
            f"  {printable(first)} and {printable(second)}: {rows:,} rows, {share:.0%}"
            for first, second, rows, share in self.overlaps[:_SHOWN_OVERLAPS]
        ]
        heading = ["Labels that are taken for each other:"] if pairs else []
        return "\n".join([self._caption(), *heading, *pairs])

    def __repr__(self) -> str:
        rows = [
            (row, label, suggested, f"{score:.0%}", clipped(printable(text), _SHOWN_WIDTH))
            for row, text, label, suggested, score in self.suspects[:_SHOWN_ROWS]
        ]
        table = format_table([("Row", "Label", "Suggested", "Score", "Text"), *rows], left=5)
        return f"{self.summary()}\n\n{table}" if rows else self.summary()


def audit(
    texts: Any, labels: Any = None, *, model: str = "fasttext", **builder_options: Any
) -> Audit:
    """Rank the rows by how likely their label is wrong, going by five-fold cross-validation.

    `model` names the architecture, and further keywords go to its builder.
    """
    texts, labels = Examples(texts, labels).in_memory()
    return audit_by(get_builder(model)(texts, labels, **builder_options), texts)


def audit_by(judge: TextClassifier, texts: list[str]) -> Audit:
    """`judge` was built on these texts, and is trained here."""
    judge.description.recipe = dataclasses.replace(judge.recipe, cross_validate_below=sys.maxsize)
    quiet_fit(judge)
    held, held_rows = judge.memory.held_out, judge.memory.held_rows
    if held is None or held_rows is None:
        raise InputError("texts has too few different rows to judge any by the others.")
    if judge.memory.uselessness:
        raise InputError(f"The labels cannot be audited. {judge.memory.uselessness}")

    head, thresholds = held.head, judge.thresholds
    scores = chances_of_error(held)
    given = head.named(held.flags)
    suggested = head.answers(held.probabilities, thresholds)
    rows = held_rows.positions.tolist()
    suspects = [
        Suspect(rows[n], texts[rows[n]], given[n], suggested[n], float(scores[n]))
        for n in np.argsort(-scores, kind="stable").tolist()
        if suggested[n] != given[n]
    ]
    result = evaluate_predictions(held.probabilities, held.flags, head, thresholds)
    sizes = {score.label: score.support for score in result.per_label}
    return Audit(
        suspects, round(float(scores.sum())), len(texts), _overlaps(result.confusions, sizes)
    )


def chances_of_error(held: HeldOut) -> np.ndarray:
    """For each row, the probability that its label is wrong.

    Labels are taken to be drawn from the model's probabilities at some temperature, and then
    replaced by any other at some rate. Both are fitted to the rows. The probabilities that result
    are dealt out in the order of softer ones, which tell wrong labels from hard rows better.
    """
    held = held.with_logits(held.logits.astype(float))
    likelihoods, fits = zip(*(_fit_errors(held.at(t)) for t in _TEMPERATURES), strict=True)
    chances = np.average(fits, axis=0, weights=np.exp(np.array(likelihoods) - max(likelihoods)))
    softer, _ = held.head.chosen(held.at(_RANKING_TEMPERATURE).probabilities, held.targets)
    ranks = np.argsort(np.argsort(-softer.min(axis=1), kind="stable"))
    return np.sort(chances)[ranks]


def _fit_errors(held: HeldOut) -> tuple[float, np.ndarray]:
    """By expectation maximisation: the labels' log-likelihood, and each row's chance of error."""
    chosen, rivals = held.head.chosen(held.probabilities, held.targets)
    rate = 0.05 / chosen.shape[1]
    for _ in range(_ROUNDS):
        kept, replaced = (1 - rate) * chosen, rate * (1 - chosen) / rivals
        chances = replaced / (kept + replaced)
        rate = (chances.sum() + 1) / (chances.size + 2)  # Few rows cannot show that it is zero.
    return float(np.log(kept + replaced).sum()), 1 - np.prod(1 - chances, axis=1)


def _overlaps(confusions: Sequence[tuple[Any, Any, int]], sizes: dict[Any, int]) -> list[Overlap]:
    pairs: Counter[tuple[Any, Any]] = Counter()
    for label, predicted, rows in confusions:
        pairs[(predicted, label) if (predicted, label) in pairs else (label, predicted)] += rows
    found = [
        Overlap(first, second, rows, rows / (sizes[first] + sizes[second]))
        for (first, second), rows in pairs.items()
    ]
    found = [pair for pair in found if pair.share >= _OVERLAP_SHARE and pair.rows >= _OVERLAP_ROWS]
    return sorted(found, key=lambda pair: -pair.share)
