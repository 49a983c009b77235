"""The benchmark's verdicts. What it times is too slow for the suite."""

import pytest

from tools.speed import tables
from tools.speed.results import Case
from tools.speed.settings import OURS, SVM


def trained(*curve):
    return {"seconds": curve[-1][0], "accuracy": curve[-1][1], "mb": 1, "curve": curve}


def test_both_sides_are_timed_to_the_lower_peak():
    ours, theirs = trained((1, 70), (2, 76), (3, 80)), trained((4, 70), (8, 75), (12, 74))
    assert tables.time_to_same_accuracy(ours, theirs) == (2, 8)
    assert tables.time_to_same_accuracy(theirs, ours) == (8, 2)


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        (tables.Line([], [2.1, 2.2]), "met"),
        (tables.Line([], [1.8, 1.9]), "missed"),
        (tables.Line([], [2.1, 6.0]), "too spread to say"),
        (tables.Line([], [0.5, 1.5]), "missed"),
        (tables.Line([], [2.1, 2.2], behind=True), "missed: less accurate"),
        (tables.Line([], [3.0]), "one run cannot say"),
        (tables.Line([]), "failed"),
    ],
)
def test_only_a_steady_win_meets_a_target(line, verdict):
    assert tables.judged([line], 2)[1] == f"2x: {verdict}"


def test_a_losing_set_counts_in_the_mean():
    def found(seconds):
        return {SVM: [trained((seconds, 80))] * 2, OURS: [trained((1, 80))] * 2}

    cases = {Case("linear", "fasttext", name): found(s) for name, s in (("a", 4), ("b", 0.25))}
    (table,) = tables.training(cases)
    assert table.endswith("| 1.00x ±0% | 1.5x: missed |")
