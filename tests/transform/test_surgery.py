"""Growing, pruning and joining models of every architecture."""

from functools import cache

import keras
import numpy as np
import pytest

import keras_textclf as ktc
from keras_textclf.data.examples import Examples
from keras_textclf.evaluation.held_out import HeldOut
from keras_textclf.heads import MultiLabel, SingleLabel
from keras_textclf.models import model_names
from keras_textclf.transform.ensemble import ensemble, fit_weights
from keras_textclf.transform.pruning import Pruner
from keras_textclf.transform.retraining import extended
from tests.samples import build_tiny, run_python, tickets

TEXTS, LABELS = tickets()


@cache
def disturbed(name):
    """Untrained, but with weights and a temperature that no new model would have."""
    model, random = build_tiny(name, TEXTS, LABELS, max_length=48), np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(weight.numpy() + random.normal(0, 0.05, weight.shape))
    model.calibration.temperature.assign(1 + len(name) / 10)
    return model


def logits(model, texts=TEXTS):
    return model.runner().function(model.tokenize(texts))


@pytest.mark.parametrize("name", model_names())
def test_a_grown_model_gives_the_old_logits(name):
    old = disturbed(name)
    new = extended(old, Examples(["zebra 马 refund"], ["a"]))
    assert new.label_names == [*old.label_names, "a"]
    assert new.temperature == old.temperature
    np.testing.assert_allclose(logits(new)[:, :3], logits(old), atol=1e-4)
    if name not in ("bert", "charcnn", "elmo"):
        assert all(f.size > old.featurizers[key].size for key, f in new.featurizers.items())


@pytest.mark.parametrize("name", ["textcnn", "adversarial_lstm", "bert"])
def test_pruning_changes_nothing_for_the_words_that_stay(name):
    old = disturbed(name)
    if name != "bert":
        old = extended(old, Examples([" ".join(f"w{i}" for i in range(60))], ["b"]))
    pruner = Pruner(old)
    new = pruner.without(rows := len(pruner.sizes) * 3 // 4)
    (before,), (after,) = old.featurizers.values(), new.featurizers.values()
    assert after.size == before.size - rows
    np.testing.assert_allclose(new.predict(TEXTS), old.predict(TEXTS), atol=1e-5)


def test_an_ensemble_is_the_weighted_mean_of_calibrated_logits():
    members = [disturbed(name) for name in model_names()]
    weights = np.arange(1.0, len(members) + 1)
    each = [member.head.logits(member.predict(TEXTS)) for member in members]
    expected = members[0].head.probabilities(np.average(each, axis=0, weights=weights))
    np.testing.assert_allclose(ensemble(members, weights).predict(TEXTS), expected, atol=1e-5)


def test_an_ensemble_is_an_ordinary_model(tmp_path):
    model = ensemble([ktc.build_fasttext(TEXTS, LABELS), disturbed("adversarial_lstm")])
    model.save(tmp_path / "both.keras")
    code = "import sys, keras_textclf as k; print(k.load_model(sys.argv[1]).predict('late')[0, 0])"
    other = "torch" if keras.backend.backend() == "jax" else "jax"
    printed = run_python(code, tmp_path / "both.keras", backend=other)
    assert float(printed) == pytest.approx(model.predict("late")[0, 0], abs=1e-5)
    model.export(tmp_path / "served")
    model.export(tmp_path / "both.tflite")
    model.export(tmp_path / "both.onnx")
    assert len(ktc.retrain(model, TEXTS, LABELS, epochs=1, verbose=0).featurizers) == 2


def test_members_must_share_their_labels():
    with pytest.raises(ktc.InputError, match="same labels"):
        ensemble([disturbed("fasttext"), ktc.build_fasttext(["a", "b"], ["x", "y"])])


@pytest.mark.parametrize("multi_label", [False, True])
def test_weights_go_to_the_members_that_know_something(multi_label):
    random = np.random.default_rng(0)
    columns = random.integers(4, size=2000)
    flags = np.eye(4, dtype=np.uint8)[columns]
    noise = random.normal(0, 2, (3, 2000, 4))
    members = noise + np.array([1, 1, 0])[:, None, None] * (3.0 * flags - 2)
    head, targets = (
        (MultiLabel(range(4)), flags) if multi_label else (SingleLabel(range(4)), columns)
    )
    weights = fit_weights([HeldOut(head, one, targets, np.ones(2000)) for one in members])
    np.testing.assert_allclose(weights, [0.5, 0.5, 0], atol=0.06)
