import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

from keras_textclf.errors import InputError
from keras_textclf.evaluation import calibration
from keras_textclf.evaluation.calibration import fit_temperature, fit_thresholds, log_loss
from keras_textclf.evaluation.metrics import macro_f1

both_kinds = pytest.mark.parametrize("multi_label", [False, True])


def calibrated(rows, multi_label, seed=0):
    """Logits, and targets drawn from exactly the probabilities that they give."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(-2, 2.5, (rows, 6))
    if multi_label:
        return logits, (rng.random(logits.shape) < expit(logits)).astype(np.uint8)
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


@both_kinds
def test_probabilities_match_scipy_without_overflow(multi_label):
    logits = np.array([[-1e4, 0.3, 1e4], [-40, 1, 2]], np.float32)
    with np.errstate(over="raise", invalid="raise"):
        found = calibration.probabilities_from(logits, multi_label)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expit(logits) if multi_label else softmax(logits, 1), 1e-5)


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
    temperature = fit_temperature(logits, hot if multi_label else hot.argmax(axis=1))
    assert low < calibration.probabilities_from(logits / temperature, multi_label).max() < high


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
    best = macro_f1(expit(logits[3000:]) >= 0.4, targets[3000:])
    assert macro_f1(probabilities[3000:] >= thresholds, targets[3000:]) > best - 0.015


def test_rare_labels_take_the_shared_threshold():
    logits, targets = calibrated(2000, True)
    probabilities = expit(logits - 2)
    targets[:, :2] = 0
    targets[probabilities[:, 1].argmax(), 1] = 1
    thresholds = fit_thresholds(probabilities, targets)
    np.testing.assert_allclose(thresholds[:2], thresholds[2:].mean(), atol=0.03)
    assert thresholds.max() < 0.2
    assert (fit_thresholds(probabilities, 0 * targets) == 0.5).all()


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), min_size=1), st.floats(0, 1))
def test_threshold_for_precision_is_the_lowest_that_works(pairs, precision):
    scores, positive = map(np.array, zip(*pairs, strict=True))
    enough = [score for score in scores if positive[scores >= score].mean() >= precision]
    if enough:
        assert calibration.threshold_for_precision(scores, positive, precision) == min(enough)
    else:
        with pytest.raises(InputError, match="precision"):
            calibration.threshold_for_precision(scores, positive, precision)


def test_reliability_matches_scikit_learn():
    rng = np.random.default_rng(0)
    confidence = np.append(rng.uniform(0.3, 1, 500), [0, 1])
    correct = rng.random(502) < confidence**2
    curve = calibration.reliability_curve(confidence, correct)
    wanted = calibration_curve(correct, confidence, n_bins=15)
    np.testing.assert_allclose([curve.accuracy, curve.confidence], wanted)


def test_calibration_error_weighs_bins_by_their_rows():
    error = calibration.expected_calibration_error([0.9, 0.9, 0.9, 0.5], [1, 0, 0, 1])
    assert error == pytest.approx(0.75 * (0.9 - 1 / 3) + 0.25 * 0.5)


@pytest.mark.parametrize(
    ("function", "arguments", "name"),
    [
        (fit_temperature, ([1, 2], [0, 1]), "logits"),
        (fit_temperature, ([[1, 2]], [0, 1]), "targets"),
        (fit_temperature, ([[1, 2]], [2]), "targets"),
        (fit_temperature, ([[1, 2]], ["a"]), "targets"),
        (fit_temperature, ([[1, 2]], [0], [-1]), "sample_weight"),
        (log_loss, ([[1, 2]], [0], 0), "temperature"),
        (fit_thresholds, ([[0.1, 0.9]], [1]), "targets"),
        (calibration.threshold_for_precision, ([0.5], [1], 95), "precision"),
        (calibration.threshold_for_precision, ([0.5], [1, 0], 0.9), "is_positive"),
        (calibration.reliability_curve, ([0.5], [1], 0), "bins"),
    ],
)
def test_bad_arguments_are_named(function, arguments, name):
    with pytest.raises(InputError, match=name):
        function(*arguments)
