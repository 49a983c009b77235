"""What can be done with any model can be done with an encoder of any family."""

import re
from functools import cache

import keras
import numpy as np
import pytest

import keras_textclf as ktc
from keras_textclf.core.network import FROZEN
from keras_textclf.data.corpus import Corpus
from keras_textclf.pretrained import encoders
from keras_textclf.pretrained.repository import Folder
from keras_textclf.transform.ensemble import ensemble
from keras_textclf.transform.pruning import Pruner
from tests.checkpoints import CORPUS, random_model, save, tiny_checkpoint
from tests.samples import tickets

TEXTS, LABELS = tickets()
#: One for each kind of tokenizer and encoder that the contract's BERT does not cover.
families = pytest.mark.parametrize("family", ["modernbert", "xlm-roberta"])


@cache
def trained(family):
    """Its weights are random, so it needs the rate of a model that learns from scratch."""
    options = {"layers": 2, "max_length": 40, "learning_rate": 2e-3}
    model = ktc.build_bert(TEXTS, LABELS, preset=tiny_checkpoint(family), **options)
    model.fit(epochs=15, batch_size=8, validation_split=0, verbose=0)
    return model


@families
def test_it_learns_and_reloads(family, tmp_path):
    model = trained(family)
    assert model.assess(TEXTS, LABELS).accuracy > 0.8
    model.save(tmp_path / "model.keras")
    loaded = ktc.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded.predict(CORPUS), model.predict(CORPUS))


@families
@pytest.mark.parametrize("name", ["model.onnx", "model.tflite", "model.onnx", "saved_model"])
def test_exports_give_the_same_answers(family, name, tmp_path):
    model, texts = trained(family), [*CORPUS[-6:], "a    b|||IP|||e\u0301 ㎏", "aab" * 200]
    exported = ktc.load_export(model.export(tmp_path / name))
    np.testing.assert_allclose(exported.predict(texts), model.predict(texts), atol=1e-5)


@families
def test_pruning_takes_the_pieces_that_training_did_not_use(family):
    model = trained(family)
    pruned = Pruner(model).without(20)
    assert pruned.featurizers["pieces"].size == model.featurizers["pieces"].size - 20
    np.testing.assert_allclose(pruned.predict(TEXTS), model.predict(TEXTS), atol=1e-6)


@families
def test_retraining_adds_a_label(family):
    texts, labels = [*TEXTS, *["aab abab"] * 8], [*LABELS, *["new"] * 8]
    options = {"epochs": 10, "batch_size": 8, "validation_split": 0, "verbose": 0}
    assert ktc.retrain(trained(family), texts, labels, **options).classify(["aab abab"]) == ["new"]


def test_an_ensemble_of_two_families_averages_them_and_teaches():
    members = [trained("modernbert"), trained("xlm-roberta")]
    both = ensemble(members)
    expected = np.sqrt(members[0].predict(TEXTS) * members[1].predict(TEXTS))
    expected /= expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(both.predict(TEXTS), expected, atol=1e-5)
    student = ktc.distill(both, TEXTS[:3], "fasttext", verbose=0, embedding_dim=8)
    assert student.memory.embedding_coverage == 1


@families
def test_word_vectors_come_from_it(family, monkeypatch):
    monkeypatch.setattr(encoders, "open_repository", lambda _: Folder(tiny_checkpoint(family)))
    model = ktc.build_textcnn(["my refund", "the parcel"], [0, 1], embeddings="hf://us/tiny")
    assert model.memory.embedding_coverage == 1
    vectors = model.encoder(model.tokenize(["password", "invoice", "zzz", "qqq"]))
    known, other, unknown, also_unknown = keras.ops.convert_to_numpy(vectors).tolist()
    assert known != other != unknown == also_unknown


@pytest.mark.parametrize("family", ["bert", "modernbert"])
def test_frozen_layers_change_no_answer_and_are_not_trained(family, tmp_path):
    options = {"preset": tiny_checkpoint(family), "max_length": 6, "learning_rate": 2e-3}
    model = ktc.build_bert(TEXTS, LABELS, frozen_layers=2, **options)
    whole = ktc.build_bert(TEXTS, LABELS, **options)
    np.testing.assert_allclose(model.predict(CORPUS), whole.predict(CORPUS), atol=1e-6)

    model.save(tmp_path / "model.keras")
    model = ktc.load_model(tmp_path / "model.keras")
    before = model.get_weights()
    model.fit(TEXTS, LABELS, epochs=2, batch_size=8, validation_split=0, verbose=0)
    pairs = zip(model.weights, before, strict=True)
    changed = [weight.path for weight, old in pairs if (weight.numpy() != old).any()]
    assert any("block_2" in path for path in changed)
    assert [path for path in changed if not re.search("block_2|final_norm|logits", path)] == []
    np.testing.assert_allclose(ensemble([model]).predict(TEXTS), model.predict(TEXTS), atol=1e-6)


def test_freezing_every_layer_is_refused():
    with pytest.raises(ktc.InputError, match=r"none of 2 layers.*trainable=False"):
        ktc.build_bert(TEXTS, LABELS, preset=tiny_checkpoint("bert"), layers=2, frozen_layers=2)


def test_a_wide_encoder_learns_more_slowly_unless_few_of_its_layers_train(tmp_path):
    save(tmp_path, *random_model("bert", hidden_size=512, num_hidden_layers=12))
    rates = [
        ktc.build_bert(TEXTS, LABELS, preset=tmp_path, **options).recipe.learning_rate
        for options in ({}, {"layers": 6}, {"frozen_layers": 6})
    ]
    assert rates == pytest.approx(np.array([5e-5, 1e-4, 1e-4]) * (len(set(LABELS)) / 2) ** 0.2)


def test_the_frozen_part_is_cached_for_every_token_of_the_longest_text():
    model = ktc.build_bert(TEXTS, LABELS, preset=tiny_checkpoint("bert"), frozen_layers=1)
    cached = Corpus.of(model.featurizers, TEXTS).features(model.runner("frozen"), FROZEN)
    logits = model.evidence(TEXTS)[0]
    np.testing.assert_allclose(cached.map(model.runner("tail")), logits, atol=1e-5)
