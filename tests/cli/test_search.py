import itertools
import json

import keras_textclf as ktc
from keras_textclf.transform.shrinking import convert


def test_auto(textclf, tickets, tmp_path):
    out = tmp_path / "m.keras"
    result = textclf("train", tickets, "--model", "auto", "--time-budget", 1, "--out", out)
    assert "fasttext" in result.out
    assert ktc.load_model(out).text_columns == ["text"]


def test_a_model_that_just_fitted_still_fits_once_it_abstains(
    textclf, tickets, tmp_path, monkeypatch
):
    data = ktc.read_dataset(tickets)
    words = map("".join, itertools.product("bdgklmnp", repeat=4))
    texts = [" ".join([text, *itertools.islice(words, 10)]) for text in data.texts]
    model = ktc.build_fasttext(texts, data.labels, embedding_dim=32)
    model.fit(verbose=0)
    limit = convert(model, quantize=True).size + 100
    monkeypatch.setattr(ktc, "auto_train", lambda *_, **__: (model, "the leaderboard"))
    flags = "--model", "auto", "--max-size", limit, "--keep", 0.8
    textclf("train", tickets, *flags, "--out", out := tmp_path / "m.keras")
    saved = ktc.load_model(out)
    assert saved.scope_threshold is not None
    assert convert(saved, quantize=True).size <= limit


def test_compare(textclf, tickets):
    result = textclf("compare", tickets, "--models", "fasttext", "--test", tickets, "--json")
    assert "fasttext" in str(json.loads(result.out))
