import numpy as np
import pytest

import keras_textclf as ktc
from keras_textclf.transform import shrinking
from keras_textclf.transform.pruning import Pruner


@pytest.fixture
def conversions(monkeypatch):
    made, convert = [], shrinking.convert
    monkeypatch.setattr(shrinking, "convert", lambda *args: made.append(args) or convert(*args))
    return made


def test_the_real_file_fits_and_the_cost_is_measured_on_unseen_rows(
    bag, messages, tmp_path, conversions
):
    shrunk = ktc.shrink(bag, "350KB", messages)
    assert len(conversions) <= 2
    path = shrunk.export(tmp_path / "small.tflite")
    assert 300_000 < path.stat().st_size <= 350_000
    assert shrunk.quantize
    assert shrunk.vocabulary_after < shrunk.vocabulary_before / 2
    assert (shrunk.metric, shrunk.rows) == ("accuracy", 100)
    unseen = messages.texts[-100:], messages.labels[-100:]
    assert shrunk.after == ktc.load_export(path).assess(*unseen).accuracy
    assert shrunk.after > shrunk.before - 0.1


def test_a_pruned_bag_stays_about_as_sure_of_new_texts(bag, messages):
    def spread(model):
        return np.log(model.predict(messages.texts[-100:])).std(axis=1).mean()

    pruner = Pruner(bag)
    pruned = pruner.without(len(pruner.sizes) - 150)
    assert spread(pruned) / spread(bag) == pytest.approx(1, abs=0.15)


def test_a_model_that_fits_is_kept_and_training_rows_give_no_accuracy(bag, messages):
    shrunk = ktc.shrink(bag, "50MB", messages.texts[:50], messages.labels[:50])
    assert (shrunk.model, shrunk.quantize, shrunk.metric) == (bag, False, "agreement")
    assert "50 training texts: 100.0%. This is not accuracy" in str(shrunk)


def test_an_impossible_size_names_the_least(bag, conversions):
    with pytest.raises(ktc.InputError, match=r"takes at least \d+ KB"):
        ktc.shrink(bag, "10KB")
    assert len(conversions) == 1
