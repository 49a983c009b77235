"""An evaluation as one HTML page that needs no script, network or other file."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from keras_textclf.checks import check_count
from keras_textclf.errors import InputError
from keras_textclf.evaluation.calibration import coverage_curve, reliability_curve
from keras_textclf.evaluation.explanation import Explanation
from keras_textclf.evaluation.results import Evaluation
from keras_textclf.evaluation.terminal import clipped, display_width, printable
from keras_textclf.files import PathLike, atomic

Explain = Callable[[str, Any], Explanation]

_MATRIX_LABELS = 80
_MATRIX_NAME_WIDTH = 34
_CURVE_POINTS = 300
_TEXT_LIMIT = 700


class _Mistake(NamedTuple):
    row: int
    expected: list[Any]
    predicted: list[Any]
    confidence: float
    explanation: Explanation


def write_report(
    path: PathLike,
    evaluation: Evaluation,
    texts: Sequence[str],
    explain: Explain | None = None,
    *,
    title: str = "Evaluation",
    mistakes: int = 25,
) -> None:
    """Write the page for `evaluation`, which was made on `texts`.

    It lists that many of the most confident `mistakes`. Pass a model's `explain` method to have
    their words highlighted.
    """
    from jinja2 import Environment, PackageLoader, StrictUndefined

    check_count(mistakes, "mistakes", least=0)
    if isinstance(texts, str) or len(texts) != evaluation.rows:
        raise InputError(f"texts must be the {evaluation.rows:,} texts that were evaluated.")
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent="{:.1%}".format, thousands="{:,}".format, printable=printable
    )
    page = environment.get_template("report.html").render(
        title=title,
        evaluation=evaluation,
        reliability=reliability_curve(evaluation.confidence, evaluation.correct),
        coverage=_coverage_line(evaluation),
        matrix=_matrix(evaluation),
        mistakes=_mistakes(evaluation, list(texts), explain, mistakes),
        highlighted=explain is not None,
        text_limit=_TEXT_LIMIT,
        zip=zip,
    )
    with atomic(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _coverage_line(evaluation: Evaluation) -> dict[str, Any]:
    """A few hundred points of the coverage curve, and a round accuracy for the axis to start at."""
    curve = coverage_curve(evaluation.confidence, evaluation.correct)
    kept = np.unique(np.linspace(0, len(curve.share) - 1, _CURVE_POINTS).astype(int))
    floor = next(low for low in (0.9, 0.8, 0.5, 0.0) if low <= max(evaluation.accuracy - 0.01, 0))
    share, accuracy = curve.share[kept], np.maximum(curve.accuracy[kept], floor)
    return {"floor": floor, "points": [(0.0, accuracy[0]), *zip(share, accuracy, strict=True)]}


def _matrix(evaluation: Evaluation) -> dict[str, Any]:
    """The labels to draw, in order, and each cell that is not empty."""
    scores = {score.label: score for score in evaluation.per_label}
    involved = Counter(dict.fromkeys(scores, 0))
    for label, predicted, rows in evaluation.confusions:
        involved.update({label: rows, predicted: rows})
    # Labels that are confused with each other are chained together, which forms blocks.
    chains = {label: [label] for label, _ in involved.most_common(_MATRIX_LABELS)}
    drawn = [c for c in evaluation.confusions if c.label in chains and c.predicted in chains]
    for label, predicted, _ in drawn:
        if chains[label] is not chains[predicted]:
            joined = _joined(chains[label], label, chains[predicted], predicted)
            chains.update(dict.fromkeys(joined, joined))
    order = list(dict.fromkeys(label for chain in chains.values() for label in chain))
    position = {label: index for index, label in enumerate(order)}
    hits = [(name, name, round(scores[name].recall * scores[name].support)) for name in order]
    names = [clipped(printable(label), _MATRIX_NAME_WIDTH) for label in order]
    return {
        "labels": order,
        "names": names,
        "name_width": max(map(display_width, names)),
        "worst": drawn[0].rows if drawn else 1,
        "cells": [
            (position[label], position[predicted], rows, rows / scores[label].support)
            for label, predicted, rows in hits + drawn
            if rows
        ],
    }


def _joined(left: list[Any], end: Any, right: list[Any], start: Any) -> list[Any]:
    """Two chains as one, each turned so that `end` and `start` come close together."""
    left = left if 2 * left.index(end) >= len(left) - 1 else left[::-1]
    return left + (right if 2 * right.index(start) <= len(right) - 1 else right[::-1])


def _mistakes(
    evaluation: Evaluation, texts: list[Any], explain: Explain | None, count: int
) -> list[_Mistake]:
    def named(flags: np.ndarray) -> list[Any]:
        return [evaluation.per_label[column].label for column in np.flatnonzero(flags)]

    wrong = np.flatnonzero(~evaluation.correct)
    found = []
    for row in wrong[np.argsort(-evaluation.confidence[wrong], kind="stable")[:count]].tolist():
        expected, predicted = evaluation.expected[row], evaluation.predicted[row]
        disputed = named(predicted & ~expected) + named(expected & ~predicted)
        label = next((name for name in disputed if name not in evaluation.unseen_labels), None)
        text = texts[row] if isinstance(texts[row], str) else " ".join(texts[row])
        explanation = (
            explain(text, label)
            if explain and label is not None
            else Explanation(text, None, 0.0, [])
        )
        confidence = float(evaluation.confidence[row])
        found.append(_Mistake(row + 1, named(expected), named(predicted), confidence, explanation))
    return found
