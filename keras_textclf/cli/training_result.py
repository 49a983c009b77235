"""What `textclf train` ends with: how good the model is, where it is weak, and what to do next."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from keras_textclf.evaluation.held_out import HeldOut
from keras_textclf.evaluation.metrics import evaluate_predictions
from keras_textclf.evaluation.results import HEADLINES, Evaluation
from keras_textclf.evaluation.terminal import printable

if TYPE_CHECKING:
    from keras_textclf.classifier import TextClassifier

_WEAKEST = 3


def training_result(model: "TextClassifier", out: Path) -> str:
    lines = []
    if (held := model.memory.held_out) is not None:
        held = held.only(held.head.known(held.targets))
    if held:
        metric, result = held.head.metric, _assess(held, model.thresholds)
        baseline = _assess(held.baseline(), held.head.default_thresholds)
        low, high = result.intervals[metric]
        lines.append(
            f"{HEADLINES[metric]} on {len(held):,} held-out rows: {getattr(result, metric):.1%} "
            f"(95% interval {low:.1%} to {high:.1%}). "
            f"The commonest label alone gets {getattr(baseline, metric):.1%}."
        )
        weak = sorted((s for s in result.per_label if s.support and s.f1 < 1), key=lambda s: s.f1)
        if weak:
            named = (f"{printable(score.label)} {score.f1:.0%}" for score in weak[:_WEAKEST])
            lines.append(f"Weakest labels, by F1: {', '.join(named)}.")
    export = ["textclf", "export", str(out), "--to", str(out.with_suffix(".tflite"))]
    return "\n".join([*lines, f"Next: {shlex.join(export)}"])


def _assess(held: HeldOut, thresholds: np.ndarray) -> Evaluation:
    return evaluate_predictions(held.probabilities, held.flags, held.head, thresholds)
