import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from keras_textclf.errors import InputError
from keras_textclf.heads import MultiLabel, SingleLabel

NAMES = ["10", 2, "b"]
SINGLE = [[0.5, 0.375, 0.125], [0.125, 0.125, 0.75]]
MULTI = [[0.875, 0.125, 0.75], [0.125, 0.0, 0.0], [0.5, 0.5, 0.25]]
quarters = st.lists(st.sampled_from([0, 0.25, 0.5, 0.75, 1]), min_size=4, max_size=4)


both_kinds = pytest.mark.parametrize("kind", [SingleLabel, MultiLabel])


def answers(kind, probabilities, thresholds=None, **options):
    head = kind(NAMES)
    thresholds = head.default_thresholds if thresholds is None else thresholds
    return head.answers(probabilities, thresholds, **options)


@pytest.mark.parametrize("xp", [np, keras.ops], ids=["numpy", "keras"])
@given(quarters, quarters)
def test_the_rule(xp, row, thresholds):
    def decided(kind):
        flags = kind(range(4)).decide(xp.array([row], "float32"), np.float32(thresholds), xp)
        return np.flatnonzero(keras.ops.convert_to_numpy(flags)).tolist()

    reached = [column for column in range(4) if row[column] >= thresholds[column]]
    assert decided(MultiLabel) == reached
    assert decided(SingleLabel) == [max(reached or range(4), key=row.__getitem__)]


def test_a_threshold_is_compared_at_the_precision_of_the_probabilities():
    assert answers(MultiLabel, np.float32([[0.7, 0.1, 0.1]]), [0.7] * 3) == [["10"]]


@both_kinds
def test_probabilities_match_scipy_without_overflow(kind):
    logits = np.array([[-1e4, 0.3, 1e4], [-40, 1, 2]], np.float32)
    with np.errstate(over="raise", invalid="raise"):
        found = kind(NAMES).probabilities(logits)
    assert found.dtype == np.float32
    wanted = expit(logits) if kind is MultiLabel else softmax(logits, 1)
    np.testing.assert_allclose(found, wanted, 1e-5)


@both_kinds
def test_logits_and_targets_survive_a_round_trip(kind):
    head, logits = kind(NAMES), np.random.default_rng(0).normal(0, 3, (20, 3))
    again = head.logits(head.probabilities(logits))
    np.testing.assert_allclose(head.centred(again), head.centred(logits), atol=1e-9)
    decided = head.decide(head.probabilities(logits), head.default_thresholds)
    targets = head.encode(head.named(decided))
    np.testing.assert_array_equal(head.flags(targets), decided)
    np.testing.assert_array_equal(head.counts(targets), decided.sum(axis=0))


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
    assert answers(SingleLabel, SINGLE, thresholds, **options) == wanted


def test_multi_label_answers_tell_no_label_from_abstaining():
    assert answers(MultiLabel, MULTI) == [["10", "b"], [], ["10", 2]]
    sure = answers(MultiLabel, MULTI, min_confidence=0.5)
    assert sure == [["10", "b"], [], None]
    ranked = answers(MultiLabel, MULTI, top_k=9)
    assert ranked[0] == [("10", 0.875), ("b", 0.75), (2, 0.125)]


@both_kinds
@pytest.mark.parametrize("options", [{}, {"top_k": 2, "min_confidence": 0.5}])
def test_no_rows(kind, options):
    assert answers(kind, np.zeros((0, 3)), **options) == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("top_k", 0),
        ("top_k", 1.5),
        ("min_confidence", 80),
        ("min_confidence", "high"),
        ("min_confidence", float("nan")),
        ("probabilities", [[0.5, 0.5]]),
    ],
)
def test_bad_arguments_are_named(name, value):
    arguments = {"probabilities": SINGLE, "thresholds": None, name: value}
    with pytest.raises(InputError, match=name):
        answers(SingleLabel, **arguments)
