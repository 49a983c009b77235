"""What an evaluation found, as data, as JSON and as text."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from keras_textclf.evaluation.tables import Tabular
from keras_textclf.evaluation.terminal import format_table, printable

HEADLINES = {"accuracy": "Accuracy", "macro_f1": "Macro F1", "micro_f1": "Micro F1"}
_LISTED = 10


class LabelScore(NamedTuple):
    label: Any
    precision: float
    recall: float
    f1: float
    support: int


class Confusion(NamedTuple):
    """The number of rows where `label` was missed and `predicted` was wrongly given."""

    label: Any
    predicted: Any
    rows: int


class OperatingPoint(NamedTuple):
    """The share of rows that can be answered at an accuracy, and the cut-off that selects them."""

    accuracy: float
    share: float
    min_confidence: float | None

    @property
    def cutoff_text(self) -> str:
        """Rounded down, so that it still admits these rows when it is typed back in."""
        if self.min_confidence is None:
            return "out of reach"
        return f"{math.floor(self.min_confidence * 1e6) / 1e6:.6f}"


class Refusals(NamedTuple):
    """What a model that abstains did with the labelled texts, and with those that fit no label."""

    answered: int
    answered_rightly: int
    out_of_scope: int
    out_of_scope_refused: int

    @classmethod
    def of(cls, refused: np.ndarray, correct: np.ndarray, outside: np.ndarray) -> "Refusals":
        return cls(
            int((~refused).sum()), int(correct[~refused].sum()), len(outside), int(outside.sum())
        )

    def describe(self, rows: int) -> str:
        text = (
            f"It answers {self.answered / rows:.1%} of these texts, and is right on "
            f"{self.answered_rightly / max(self.answered, 1):.1%} of those."
        )
        if self.out_of_scope:
            refused, count = self.out_of_scope_refused, self.out_of_scope
            text += (
                f"\nIt refuses {refused:,} of {count:,} out-of-scope texts ({refused / count:.1%})."
            )
        return text


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Tabular):
    """A model's figures on labelled texts, from 0 to 1. Print it, or call `to_dict`.

    For a multi-label model a row is correct when its whole set of labels is. `intervals` holds the
    95% interval of each headline figure. `per_label` has the model's labels, then `unseen_labels`;
    the boolean matrices `expected` and `predicted` have their columns in that order.
    """

    rows: int
    multi_label: bool
    accuracy: float
    macro_f1: float
    micro_f1: float
    intervals: dict[str, tuple[float, float]]
    calibration_error: float
    per_label: list[LabelScore]
    confusions: list[Confusion]
    coverage: list[OperatingPoint]
    unseen_labels: list[Any]
    expected: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray
    correct: np.ndarray
    refusals: Refusals | None = None

    @property
    def headlines(self) -> list[tuple[str, float, float, float]]:
        """The title, value and interval of each headline figure."""
        titles = HEADLINES | ({"accuracy": "Exact match"} if self.multi_label else {})
        return [(title, getattr(self, key), *self.intervals[key]) for key, title in titles.items()]

    @property
    def worst_confusions(self) -> list[Confusion]:
        return self.confusions[:_LISTED]

    @property
    def unseen_note(self) -> str:
        """A sentence that names the labels which the model cannot give, if there are any."""
        if not self.unseen_labels:
            return ""
        names = ", ".join(map(printable, self.unseen_labels[:_LISTED]))
        others = len(self.unseen_labels) - _LISTED
        more = f" and {others:,} more" if others > 0 else ""
        return f"Labels that the model never saw, counted as errors: {names}{more}"

    def records(self) -> list[dict[str, Any]]:
        return [score._asdict() for score in self.per_label]

    def _caption(self) -> str:
        figures = (
            f"{title} {value:.1%} ({low:.1%} to {high:.1%})"
            for title, value, low, high in self.headlines
        )
        return f"{', '.join(figures)}, on {self.rows:,} rows. {self.unseen_note}"

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values that `json.dumps` accepts."""
        return {
            "rows": self.rows,
            "multi_label": self.multi_label,
            **{key: getattr(self, key) for key in HEADLINES},
            "intervals": {key: list(interval) for key, interval in self.intervals.items()},
            "calibration_error": self.calibration_error,
            "per_label": self.records(),
            "confusions": [confusion._asdict() for confusion in self.worst_confusions],
            "coverage": [point._asdict() for point in self.coverage],
            "unseen_labels": self.unseen_labels,
            "refusals": self.refusals and self.refusals._asdict(),
        }

    def __repr__(self) -> str:
        headlines = [
            *(
                (title, f"{value:.1%}", f"(95% interval {low:.1%} to {high:.1%})")
                for title, value, low, high in self.headlines
            ),
            ("Calibration error", f"{self.calibration_error:.3f}", ""),
            ("Rows", f"{self.rows:,}", ""),
        ]
        scores = [
            (s.label, f"{s.precision:.1%}", f"{s.recall:.1%}", f"{s.f1:.1%}", f"{s.support:,}")
            for s in self.per_label
        ]
        coverage = [(f"{p.accuracy:.0%}", f"{p.share:.1%}", p.cutoff_text) for p in self.coverage]
        confusions = [("True label", "Mistaken for", "Rows"), *self.worst_confusions]
        sections = [
            format_table(headlines),
            self.refusals.describe(self.rows) if self.refusals else "",
            self.unseen_note,
            format_table([("Label", "Precision", "Recall", "F1", "Rows"), *scores]),
            format_table(confusions, left=2) if self.confusions else "",
            format_table([("At accuracy", "Rows answered", "Minimum confidence"), *coverage]),
        ]
        return "\n\n".join(filter(None, sections))
