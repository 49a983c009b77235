import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn import metrics

from keras_textclf.evaluation.held_out import HeldOut
from keras_textclf.evaluation.metrics import macro_f1
from keras_textclf.heads import MultiLabel, SingleLabel

both_kinds = pytest.mark.parametrize("multi_label", [False, True])


def held(logits, targets, weights=None):
    logits, targets = np.asarray(logits, float), np.asarray(targets, int)
    head = (MultiLabel if targets.ndim == 2 else SingleLabel)(range(logits.shape[1]))
    return HeldOut(head, logits, targets, np.ones(len(logits)) if weights is None else weights)


def log_loss(logits, targets, temperature=1, sample_weight=None):
    return held(logits, targets, sample_weight).at(temperature).loss


def fit_temperature(logits, targets, sample_weight=None):
    return held(logits, targets, sample_weight).best_temperature()


def fit_thresholds(probabilities, targets):
    return MultiLabel(range(6)).fit_thresholds(probabilities, targets)


def calibrated(rows, multi_label, seed=0):
    """Logits, and targets drawn from exactly the probabilities that they give."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(-2, 2.5, (rows, 6))
    if multi_label:
        return logits, (rng.random(logits.shape) < expit(logits)).astype(np.uint8)
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def test_log_loss_matches_scikit_learn():
    weights = np.random.default_rng(1).random(200)
    logits, targets = calibrated(200, False)
    wanted = metrics.log_loss(targets, softmax(logits / 2, 1), sample_weight=weights)
    assert log_loss(logits, targets, 2, weights) == pytest.approx(wanted)
    logits, targets = calibrated(200, True)
    cells = targets.ravel(), expit(logits / 2).ravel()
    wanted = metrics.log_loss(*cells, sample_weight=weights.repeat(6))
    assert log_loss(logits, targets, 2, weights) == pytest.approx(wanted)


@both_kinds
@pytest.mark.parametrize("temperature", [0.02, 0.3, 1, 7, 50])
def test_temperature_is_recovered(multi_label, temperature):
    logits, targets = calibrated(4000, multi_label)
    assert fit_temperature(logits * temperature, targets) == pytest.approx(temperature, rel=0.05)


@given(st.integers(0, 999), st.floats(-3.5, 3.5), st.booleans())
def test_temperature_is_close_to_the_best_on_a_grid(seed, log_scale, multi_label):
    logits, targets = calibrated(300, multi_label, seed)
    scale = np.exp(log_scale)
    best = min(log_loss(logits, targets, t) for t in np.geomspace(0.6, 1.6, 12))
    assert log_loss(logits * scale, targets, fit_temperature(logits * scale, targets)) < best + 2e-3


@both_kinds
@pytest.mark.parametrize("gap", [0.2, 3, 60])
@pytest.mark.parametrize(("rows", "low", "high"), [(3, 0.55, 0.95), (30, 0.9, 0.985)])
def test_few_separated_rows_earn_limited_confidence(multi_label, gap, rows, low, high):
    hot = np.eye(3)[np.arange(rows) % 3]
    logits = gap * (2 * hot - 1)
    targets = hot if multi_label else hot.argmax(axis=1)
    temperature = fit_temperature(logits, targets)
    assert low < held(logits, targets).at(temperature).probabilities.max() < high


def test_temperature_without_evidence():
    assert fit_temperature(np.zeros((5, 3)), [0, 1, 2, 0, 1]) == pytest.approx(1)
    assert fit_temperature(np.zeros((0, 3)), []) == 1
    assert fit_temperature([[np.nan, 1]], [0]) == 1
    assert 1 < fit_temperature([[2, 0]] * 3, [1] * 3) < 20
    assert fit_temperature([[1e6, 0]] * 300, [1] * 300) == pytest.approx(100, rel=0.01)


@pytest.mark.parametrize("function", [fit_temperature, log_loss])
def test_unseen_and_weightless_rows_are_left_out(function):
    logits, targets = calibrated(100, False)
    before, first = logits.copy(), np.arange(100) < 40
    wanted = pytest.approx(function(logits[first], targets[first]))
    assert function(logits, np.where(first, targets, -1)) == wanted
    assert function(logits, targets, sample_weight=first * 1000.0) == wanted
    np.testing.assert_array_equal(logits, before)


def test_thresholds_follow_each_label_and_help_on_new_rows():
    logits, targets = calibrated(6000, True)
    probabilities = expit(logits + np.array([-3, -2, -1, 0, 1, 2]))
    thresholds = fit_thresholds(probabilities[:3000], targets[:3000])
    assert (np.diff(thresholds) > 0).all()
    best = macro_f1(expit(logits[3000:]) >= 0.4, targets[3000:] > 0)
    assert macro_f1(probabilities[3000:] >= thresholds, targets[3000:] > 0) > best - 0.015


def test_rare_labels_take_the_shared_threshold():
    logits, targets = calibrated(2000, True)
    probabilities = expit(logits - 2)
    targets[:, :2] = 0
    targets[probabilities[:, 1].argmax(), 1] = 1
    thresholds = fit_thresholds(probabilities, targets)
    np.testing.assert_allclose(thresholds[:2], thresholds[2:].mean(), atol=0.03)
    assert thresholds.max() < 0.2
    assert (fit_thresholds(probabilities, 0 * targets) == 0.5).all()


def test_a_label_is_lifted_until_it_wins_its_rows_and_never_lowered():
    logits = np.array([[5.0, 4.0, 0.0], [5.0, 2.0, 0.0], [5.0, 0.0, 0.0], [0.0, 0.0, 9.0]])
    offsets = held(logits, [0] * 4).fit_offsets(np.array([0, 1.2, 1]))
    assert offsets.tolist() == [0, 2, 0]
    assert (logits + offsets).argmax(axis=1).tolist() == [1, 0, 0, 2]


def test_caution_fades_with_the_rows_and_an_earlier_temperature_yields_to_many():
    few, many = held(*calibrated(40, False)), held(*calibrated(4000, False))
    assert few.safe_temperature() > 1.15 * few.best_temperature()
    assert many.safe_temperature() == pytest.approx(many.best_temperature(), rel=0.01)
    assert few.only(np.arange(3)).safe_temperature(earlier=5) > 3.5
    assert many.safe_temperature(earlier=5) == pytest.approx(1, abs=0.05)


@both_kinds
def test_logits_that_say_nothing_of_the_labels_are_found_useless(multi_label):
    verdicts = []
    for seed in range(20):
        logits, targets = calibrated(300, multi_label, seed)
        good, blind = held(logits, targets), held(logits[::-1], targets)
        assert not good.is_useless(good.head.default_thresholds)
        verdicts.append(blind.is_useless(blind.head.default_thresholds))
    assert sum(verdicts) >= 19
