import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_textclf.errors import InputError
from keras_textclf.evaluation.decisions import classify_probabilities, decide

NAMES = ["10", 2, "b"]
SINGLE = [[0.5, 0.375, 0.125], [0.125, 0.125, 0.75]]
MULTI = [[0.875, 0.125, 0.75], [0.125, 0.0, 0.0], [0.5, 0.5, 0.25]]
quarters = st.lists(st.sampled_from([0, 0.25, 0.5, 0.75, 1]), min_size=4, max_size=4)


@given(quarters, quarters)
def test_the_rule(row, thresholds):
    reached = [column for column in range(4) if row[column] >= thresholds[column]]
    assert np.flatnonzero(decide([row], thresholds, True)).tolist() == reached
    assert decide([row], thresholds, False) == [max(reached or range(4), key=row.__getitem__)]


def test_a_threshold_is_compared_at_the_precision_of_the_probabilities():
    assert decide(np.float32([[0.7, 0.1]]), [0.7, 0.7], True).tolist() == [[True, False]]


@pytest.mark.parametrize(
    ("thresholds", "options", "wanted"),
    [
        (None, {}, ["10", "b"]),
        (None, {"min_confidence": 0.75}, [None, "b"]),
        (None, {"top_k": 1, "min_confidence": 0.6}, [None, [("b", 0.75)]]),
        ([0.9, 0, 0], {}, [2, "b"]),
        ([0.9, 0, 0], {"min_confidence": 0.4}, [None, "b"]),
        ([0.9, 0, 0], {"top_k": 2}, [[(2, 0.375), ("10", 0.5)], [("b", 0.75), ("10", 0.125)]]),
    ],
)
def test_single_label_answers(thresholds, options, wanted):
    assert classify_probabilities(SINGLE, NAMES, thresholds, False, **options) == wanted


def test_multi_label_answers_tell_no_label_from_abstaining():
    assert classify_probabilities(MULTI, NAMES, None, True) == [["10", "b"], [], ["10", 2]]
    sure = classify_probabilities(MULTI, NAMES, None, True, min_confidence=0.5)
    assert sure == [["10", "b"], [], None]
    ranked = classify_probabilities(MULTI, NAMES, None, True, top_k=9)
    assert ranked[0] == [("10", 0.875), ("b", 0.75), (2, 0.125)]


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("options", [{}, {"top_k": 2, "min_confidence": 0.5}])
def test_no_rows(multi_label, options):
    assert classify_probabilities(np.zeros((0, 3)), NAMES, None, multi_label, **options) == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("top_k", 0),
        ("top_k", 1.5),
        ("min_confidence", 80),
        ("min_confidence", "high"),
        ("min_confidence", float("nan")),
        ("thresholds", [0.5]),
        ("probabilities", [[0.5, 0.5]]),
    ],
)
def test_bad_arguments_are_named(name, value):
    arguments = {"probabilities": SINGLE, "thresholds": None, name: value}
    with pytest.raises(InputError, match=name):
        classify_probabilities(label_names=NAMES, multi_label=False, **arguments)
