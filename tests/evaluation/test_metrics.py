import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from keras_textclf.errors import InputError
from keras_textclf.evaluation.metrics import macro_f1
from keras_textclf.evaluation.terminal import display_width
from keras_textclf.heads import SingleLabel
from tests.samples import evaluate

NAMES = ["a", "b", "c", "d"]


def guesses(rng, rows):
    """Probabilities, and skewed targets that they mostly favour."""
    targets = rng.choice(4, rows, p=[0.5, 0.3, 0.12, 0.08])
    odds = np.exp(2 * np.eye(4)[targets] + rng.normal(size=(rows, 4)))
    return np.float32(odds / odds.sum(axis=1, keepdims=True)), targets


def assert_matches_scikit_learn(result, true, predicted, present):
    assert result.accuracy == pytest.approx(metrics.accuracy_score(true, predicted))
    for average in ("macro", "micro"):
        wanted = metrics.f1_score(true, predicted, labels=present, average=average)
        assert getattr(result, f"{average}_f1") == pytest.approx(wanted)
    wanted = metrics.precision_recall_fscore_support(
        true, predicted, labels=present, zero_division=0, average=None
    )
    np.testing.assert_allclose([result.per_label[i][1:] for i in present], np.transpose(wanted))
    assert macro_f1(result.predicted, result.expected) == pytest.approx(result.macro_f1)


@settings(max_examples=30)
@given(st.integers(0, 999), st.integers(2, 60))
def test_single_label_figures_match_scikit_learn(seed, rows):
    probabilities, true = guesses(np.random.default_rng(seed), rows)
    true[0] = 4
    result = evaluate(probabilities, np.array([*NAMES, "new"])[true], NAMES, None, False)
    predicted = probabilities.argmax(axis=1)
    assert_matches_scikit_learn(result, true, predicted, np.union1d(true, predicted))
    assert result.unseen_labels == ["new"]
    wrong = metrics.confusion_matrix(true, predicted, labels=range(5)) * (1 - np.eye(5))
    wanted = {([*NAMES, "new"][i], NAMES[j], wrong[i, j]) for i, j in np.argwhere(wrong)}
    assert set(result.confusions) == wanted
    assert result.confusions[0].rows == wrong.max()


@settings(max_examples=30)
@given(st.integers(0, 999), st.integers(1, 40))
def test_multi_label_figures_match_scikit_learn(seed, rows):
    rng = np.random.default_rng(seed)
    probabilities, true = rng.random((rows, 4)), rng.random((rows, 5)) < 0.3
    true[0, 4] = True
    labels = [np.array([*NAMES, "new"])[row].tolist() for row in true]
    thresholds = [0.5, 0.7, 0.9, 0.3]
    result = evaluate(probabilities, labels, NAMES, thresholds, True)
    predicted = np.pad(probabilities >= thresholds, ((0, 0), (0, 1)))
    present = np.flatnonzero((true | predicted).any(axis=0))
    assert_matches_scikit_learn(result, true, predicted, present)


def test_multi_label_confusions_pair_missed_with_wrongly_given():
    result = evaluate([[1, 0, 1, 0]], [["a", "b"]], NAMES, None, True)
    assert result.confusions == [("b", "c", 1)]


def test_no_label_expected_or_given():
    result = evaluate(np.zeros((2, 4)), [[], []], NAMES, None, True)
    assert (result.accuracy, result.macro_f1) == (1, 0)


@pytest.mark.parametrize("labels", [[7, 3], ["7", "3"], np.array([7, 3]), [[0, 1], [1, 0]]])
def test_every_spelling_of_the_labels(labels):
    result = evaluate([[0.1, 0.9], [0.8, 0.2]], labels, np.array([3, 7]), None, False)
    found = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert [found[key] for key in ("rows", "accuracy", "macro_f1", "micro_f1")] == [2, 1, 1, 1]
    assert [score["label"] for score in found["per_label"]] == [3, 7]
    assert all(low < 0.5 and high == 1 for low, high in found["intervals"].values())


def test_intervals_cover_the_true_figure_95_times_in_100():
    rng = np.random.default_rng(0)

    def sample(rows):
        return evaluate(*guesses(rng, rows), range(4), None, False)

    truth, samples = sample(40_000), [sample(300) for _ in range(300)]
    for key in truth.intervals:
        low, high = np.transpose([result.intervals[key] for result in samples])
        assert 0.91 < np.mean((low <= getattr(truth, key)) & (getattr(truth, key) <= high)) < 0.985
    wilson = binomtest(int(samples[0].correct.sum()), 300).proportion_ci(method="wilson")
    assert samples[0].intervals["accuracy"] == pytest.approx(tuple(wilson))


def test_the_printed_cut_offs_give_the_promised_accuracy_and_share():
    probabilities, true = guesses(np.random.default_rng(0), 1000)
    result = evaluate(probabilities, true, range(4), None, False)
    assert [point.accuracy for point in result.coverage] == [0.9, 0.95, 0.99]
    for point in result.coverage:
        cutoff = float(point.cutoff_text)
        answers = SingleLabel(range(4)).answers(probabilities, np.zeros(4), min_confidence=cutoff)
        right = [a == b for a, b in zip(answers, true, strict=True) if a is not None]
        assert len(right) / 1000 == point.share
        assert np.mean(right) >= point.accuracy


def test_terminal_form_is_aligned_and_safe():
    names = ["账单问题", "cafe\u0301", "x\x1b[2J\n"]
    text = str(evaluate(np.eye(3), [names[1], names[0], "新"], names, None, False))
    table = next(part for part in text.split("\n\n") if "Precision" in part).splitlines()
    assert len(table) == 5
    assert len(set(map(display_width, table))) == 1
    assert [display_width(name) for name in names[:2]] == [8, 4]
    assert "\x1b" not in text
    assert "counted as errors: 新" in text
    assert "out of reach" in text


@pytest.mark.parametrize(
    ("probabilities", "labels", "name"),
    [
        (np.eye(4), ["a"], "labels"),
        (np.eye(4), "abcd", "labels"),
        (np.eye(4), None, "labels"),
        (np.eye(4), [["a", "b"]] * 4, "labels"),
        (np.eye(3), NAMES[:3], "probabilities"),
        (np.eye(4) * np.nan, NAMES, "probabilities"),
        (np.zeros((0, 4)), [], "no rows"),
    ],
)
def test_bad_arguments_are_named(probabilities, labels, name):
    with pytest.raises(InputError, match=name):
        evaluate(probabilities, labels, NAMES, None, False)


def test_shapes_are_never_broadcast():
    with pytest.raises(ValueError, match="same shape"):
        macro_f1(np.eye(2, dtype=bool), np.ones((2, 1), bool))
