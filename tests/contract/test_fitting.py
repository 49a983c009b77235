"""Every architecture through the whole of `fit`: stopping, calibration and the refit."""

import keras
import numpy as np
import pytest

from tests.samples import build_tiny, tickets

TEXTS, LABELS = tickets(150)
NEW_TEXTS, NEW_LABELS = tickets(60, seed=1)


@pytest.fixture(autouse=True)
def few_on_other_backends(name):
    if keras.backend.backend() != "tensorflow" and name not in ("fasttext", "adversarial_lstm"):
        pytest.skip("fit is written once for all backends; the two kinds of step show it")


def test_a_default_fit_stops_and_calibrates(name):
    model = build_tiny(name, TEXTS, LABELS)
    history = model.fit(verbose=0)
    losses = history.history["val_calibrated_loss"]
    assert history.params["kept_epoch"] == np.argmin(losses) + 1
    assert model.temperature != 1 and model.memory.uselessness is None
    result = model.assess(NEW_TEXTS, NEW_LABELS)
    assert result.accuracy > 0.8
    assert result.confidence.mean() == pytest.approx(result.accuracy, abs=0.15)


def with_two_topics(texts, labels):
    """Every other text is joined to one from a third of the way on, which has another label."""
    count = len(texts)
    rows = [[row, (row + count // 3) % count][: 1 + row % 2] for row in range(count)]
    return [" ".join(texts[r] for r in x) for x in rows], [[labels[r] for r in x] for x in rows]


def test_multi_label_is_calibrated_and_refitted(name):
    model = build_tiny(name, *with_two_topics(TEXTS, LABELS))
    model.fit(validation_split=0.2, verbose=0)
    assert model.multi_label and model.temperature != 1
    test = with_two_topics(NEW_TEXTS, NEW_LABELS)
    before = model.predict(test[0])
    assert model.memory.refit(1) == (not np.array_equal(model.predict(test[0]), before))
    assert model.assess(*test).micro_f1 > 0.75
