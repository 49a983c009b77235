import json

import keras_textclf as ktc


def test_auto(textclf, tickets, tmp_path):
    out = tmp_path / "m.keras"
    result = textclf("train", tickets, "--model", "auto", "--time-budget", 1, "--out", out)
    assert "fasttext" in result.out
    assert ktc.load_model(out).text_columns == ["text"]


def test_compare(textclf, tickets):
    result = textclf("compare", tickets, "--models", "fasttext", "--test", tickets, "--json")
    assert "fasttext" in str(json.loads(result.out))
