from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest

from keras_textclf.models import get_builder
from tests.samples import tickets

TEXTS, LABELS = tickets()


def test_overfits_a_tiny_set(model):
    assert isinstance(model, keras.Model)
    assert model.label_names == ["10", "2", "b"]
    assert model.classify(TEXTS) == LABELS
    assert model.evaluate(TEXTS, LABELS, verbose=0, return_dict=True)["accuracy"] == 1


def test_a_text_ignores_its_batch_mates_and_position(model):
    texts = [TEXTS[0], "", "refund", TEXTS[-1], " ".join(TEXTS[:6]), "车"]
    alone = np.concatenate([model.predict([text]) for text in texts])
    assert alone.dtype == np.float32
    assert np.ptp(alone, axis=0).max() > 0.1
    np.testing.assert_allclose(model.predict(texts), alone, atol=1e-5)
    np.testing.assert_allclose(model.predict(texts[::-1]), alone[::-1], atol=1e-5)


def test_the_graph_ignores_padding(model):
    texts = ["refund", "my parcel is late", ""]
    padded = {
        name: np.pad(ids, [(0, 0), (0, 5)] + [(0, 0)] * (ids.ndim - 2))
        for name, ids in model.tokenize(texts).items()
    }
    output = keras.ops.convert_to_numpy(model(padded))
    np.testing.assert_allclose(output, model.predict(texts), atol=1e-5)
    assert model.encoder(padded).shape == (3, model.encoder.output.shape[-1])


def test_no_texts_give_no_rows(model):
    assert model.predict([]).shape == (0, 3)
    assert model.classify([]) == []


def test_odd_texts_give_probabilities(model):
    texts = ["", " \n\t", "zzyzx qqq", "refund", "\ud800", "late 车 " * 125_000]
    probabilities = model.predict(texts)
    np.testing.assert_allclose(probabilities.sum(axis=1), np.ones(len(texts)), atol=1e-5)


def test_a_bare_string_is_one_text(model):
    np.testing.assert_array_equal(model.predict("refund money"), model.predict(["refund money"]))


def test_threads_agree_with_one(model):
    groups = [TEXTS[start::8] for start in range(8)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(model.predict, groups))
    for group, result in zip(groups, together, strict=True):
        np.testing.assert_allclose(result, model.predict(group), atol=1e-6)


def test_explain_scores_each_word(model):
    explanation = model.explain("refund money paid", "10")
    assert [word.text for word in explanation.words] == ["refund", "money", "paid"]
    whole, without = model.predict(["refund money paid", "refund paid"]).astype(float)
    drop = np.log(whole[0] / whole[1:].sum()) - np.log(without[0] / without[1:].sum())
    assert explanation.words[1].score == pytest.approx(drop, abs=1e-2)
    assert explanation.probability == pytest.approx(whole[0], abs=1e-5)


def test_a_misspelt_option_is_an_error(name):
    with pytest.raises(TypeError, match="Did you mean 'max_length'"):
        get_builder(name)(TEXTS, LABELS, max_lenght=8)
