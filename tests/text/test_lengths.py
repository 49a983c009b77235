"""How much of a text is read."""

import dataclasses
import string

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keras_textclf as ktc
from keras_textclf.text.arrays import NUMPY, code_points
from keras_textclf.text.featurizer import CHARACTER_LIMIT
from keras_textclf.text.ragged import keep_ends
from keras_textclf.text.wordpiece import WordPieceFeaturizer
from keras_textclf.text.words import WordFeaturizer
from tests.samples import build_tiny, tickets

GREETING = "dear all, i hope that this finds you well. "
LETTERS = string.ascii_lowercase


def ids_of(featurizer, texts):
    return [row[row > 0].tolist() for row in featurizer.pad(NUMPY, featurizer.encode_texts(texts))]


@pytest.mark.parametrize("name", ["fasttext", "textcnn", "transformer", "charcnn", "bert", "elmo"])
def test_what_follows_a_long_greeting_is_read(name):
    model = build_tiny(name, *tickets())
    for repeats in (80, 1000):
        first, second = (model.tokenize(GREETING * repeats + end) for end in ("refund", "parcel"))
        assert all(not np.array_equal(first[key], second[key]) for key in first)


@pytest.mark.parametrize(("name", "limit"), [("textcnn", 1024), ("fasttext", 8192), ("bert", 510)])
def test_a_model_of_short_texts_reads_all_of_a_text_up_to_its_limit(name, limit):
    featurizer = next(iter(build_tiny(name, *tickets()).featurizers.values()))
    lengths = featurizer.encode_texts(["help " * limit, "help " * (limit + 1)]).lengths
    assert featurizer.is_cut(lengths).tolist() == [False, True]


@pytest.mark.parametrize("name", ["fasttext", "textcnn", "charcnn", "bert", "elmo"])
def test_a_length_that_the_user_set_reads_only_the_start(name):
    model = build_tiny(name, *tickets(), max_length=8)
    first, second = (model.tokenize(GREETING * 3 + end) for end in ("refund", "parcel"))
    assert all(np.array_equal(first[key], second[key]) for key in first)


@given(st.lists(st.text(LETTERS, max_size=12), min_size=1), st.integers(0, 3))
def test_a_long_text_keeps_both_ends(texts, tail):
    spaced = [" ".join(text) for text in texts]
    words = WordFeaturizer.of(list(LETTERS))[0]
    pieces = WordPieceFeaturizer.of(["[PAD]", "[UNK]", *LETTERS, "[CLS]", "[SEP]"], True, 0)
    words = dataclasses.replace(words, max_length=6, tail_length=tail)
    pieces = dataclasses.replace(pieces, max_length=8, tail_length=tail)
    kept = [text[: 6 - tail] + text[max(6 - tail, len(text) - tail) :] for text in texts]
    expected = [[2 + LETTERS.index(letter) for letter in text] for text in kept]
    assert ids_of(words, spaced) == expected
    assert ids_of(pieces, spaced) == [[28, *ids, 29] for ids in expected]
    assert ["".join(words.read_words(text)) for text in spaced] == kept


@given(st.lists(st.text("abc", max_size=9), min_size=1), st.integers(1, 3), st.integers(0, 3))
def test_raw_text_is_limited_as_by_slicing(texts, head, tail):
    kept = [text[:head] + text[max(head, len(text) - tail) :] for text in texts]
    assert keep_ends(NUMPY, code_points(texts), head, tail).tolist() == code_points(kept).tolist()


def test_nothing_past_the_character_limit_is_looked_at():
    gap = " " * CHARACTER_LIMIT
    texts = ["a b c"]
    both_ends, start = (WordFeaturizer.learn(lambda: [texts], length) for length in (None, 9))
    assert ids_of(both_ends, [f"a{gap}b{gap}c"]) == ids_of(both_ends, ["a c"])
    assert ids_of(start, [f"a{gap}b{gap}c"]) == ids_of(start, ["a"])


def test_the_end_of_a_long_chinese_text_is_cut_into_words():
    featurizer = WordFeaturizer.learn(lambda: [["我 喜欢 手机", "送货 很 快"]], None)
    long, ending = ids_of(featurizer, ["我喜欢" * 5000 + "送货", "送货"])
    assert long[-1:] == ending


@pytest.mark.parametrize("suffix", ["", ".onnx", ".tflite"])
@pytest.mark.parametrize("name", ["fasttext", "charcnn"])
def test_exports_cut_and_fold_as_the_model_does(name, suffix, tmp_path):
    texts, labels = tickets()
    model = build_tiny(name, [f"{text} año ano 한국 E404" for text in texts], labels)
    model.fit(epochs=2, validation_split=0, verbose=0)
    probes = [
        GREETING * 1000 + "refund money",
        "parcel" + " " * CHARACTER_LIMIT + "login" + " " * CHARACTER_LIMIT + "refund",
        "an\u0303o áno \u1112\u1161\u11ab\u1100\u116e\u11a8 refúnd\r\n",
        "\u0301 e404 (555) 123-4567 jo@mail.org late",
        "%",
    ]
    exported = ktc.load_export(model.export(tmp_path / f"model{suffix}"))
    np.testing.assert_allclose(exported.predict(probes), model.predict(probes), atol=1e-4)
