import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.calibration import calibration_curve

from keras_textclf.errors import InputError
from keras_textclf.evaluation import calibration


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
    wanted = calibration_curve(correct, confidence, n_bins=15, strategy="uniform")
    np.testing.assert_allclose([curve.accuracy, curve.confidence], wanted)


def test_calibration_error_weighs_bins_by_their_rows():
    error = calibration.expected_calibration_error([0.9, 0.9, 0.9, 0.5], [1, 0, 0, 1])
    assert error == pytest.approx(0.75 * (0.9 - 1 / 3) + 0.25 * 0.5)


@pytest.mark.parametrize(
    ("function", "arguments", "name"),
    [
        (calibration.threshold_for_precision, ([0.5], [1], 95), "precision"),
        (calibration.threshold_for_precision, ([0.5], [1, 0], 0.9), "is_positive"),
        (calibration.reliability_curve, ([0.5], [1], 0), "bins"),
    ],
)
def test_bad_arguments_are_named(function, arguments, name):
    with pytest.raises(InputError, match=name):
        function(*arguments)
