import re
import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_textclf.text import vocabulary
from keras_textclf.text.arrays import NUMPY
from keras_textclf.text.characters import (
    ALPHABET,
    CharFeaturizer,
    ElmoFeaturizer,
    ElmoWordFeaturizer,
)
from keras_textclf.text.hashing import KeyIndex
from keras_textclf.text.ngrams import NgramFeaturizer, SubwordFeaturizer
from keras_textclf.text.scanning import token_spans
from keras_textclf.text.words import WordFeaturizer

#: No digits, stops or accents: identifiers and accented words have tests of their own.
LETTERS = "abcXYZＺｂяЖ我喜欢のก👍？,;'- \t\n\u3000\u2028\u00a0\u200b\ufe0f\0"
texts_of = st.lists(st.text(LETTERS, max_size=25), min_size=1, max_size=6)


def plain_tokens(text):
    text = unicodedata.normalize("NFKD", text).lower()
    text = re.sub("[\u0300-\u036f\u200b\ufe0f\0]", "", text)
    return re.findall(r"[a-z0-9а-я]+|\S", text)


def unpadded(featurizer, texts):
    ids = featurizer.pad(NUMPY, featurizer.encode_texts(texts))
    return [row[row.reshape(len(row), -1).any(axis=1)] for row in ids]


def words_of(featurizer, words, texts):
    return [np.take(words, row).tolist() for row in unpadded(featurizer, texts)]


@given(texts_of, texts_of, st.integers(1, 30))
def test_words_match_plain_python(training, texts, max_length):
    featurizer, words = WordFeaturizer.learn_with_words(lambda: [training], max_length)
    known = Counter(token for text in training for token in plain_tokens(text))
    if featurizer.join_chinese:
        return
    assert dict(zip(words[2:], featurizer.counts[2:], strict=True)) == known
    expected = [[t if t in known else "[UNK]" for t in plain_tokens(x)][:max_length] for x in texts]
    assert words_of(featurizer, words, texts) == expected


@given(st.lists(st.text(f"{LETTERS}19.@/_๑éİß\u0301") | st.text(), min_size=1, max_size=4))
def test_elmo_has_a_word_id_for_each_word_that_it_spells(texts):
    def chunks():
        return [["我 喜欢 我 喜欢", *texts]]

    spelled = ElmoFeaturizer.learn(chunks, None)
    words = ElmoWordFeaturizer.learn(chunks, None).grown(chunks)
    assert (words.max_length, words.tail_length) == (spelled.max_length, spelled.tail_length)
    found, expected = (f.encode_texts([*texts, "我喜欢"]).lengths for f in (words, spelled))
    assert found.tolist() == expected.tolist()


@given(st.text(LETTERS, max_size=40))
def test_spans_cover_one_token_each(text):
    spanned = [plain_tokens(text[start:end]) for start, end in token_spans(text)]
    assert spanned == [[token] for token in plain_tokens(text)]


@given(texts_of)
def test_ngrams_match_plain_python(texts):
    featurizer = NgramFeaturizer.learn(lambda: [texts], None, [3, 2])
    seen = {}
    for text, ids in zip(texts, unpadded(featurizer, texts), strict=True):
        tokens = ["<", *plain_tokens(text)]
        assert len(ids) == len(tokens) - 1
        for end, row in enumerate(ids.tolist(), start=2):
            grams = [tuple(tokens[max(end - size, 0) : end]) for size in (1, 2, 3)]
            for feature, number in zip([*grams, tokens[end - 1][:2]], row, strict=True):
                assert seen.setdefault(feature, number) == number
    assert len(set(seen.values())) == len(seen) == featurizer.size - 2


def test_subwords_are_shared_between_forms_and_ignore_extra_spaces():
    featurizer = SubwordFeaturizer.learn(lambda: [["refunded money"]], None, [3])
    whole, spaced, stem, other = unpadded(
        featurizer, ["refunded money", "refunded \n money ", "refunds", "xyz"]
    )
    np.testing.assert_array_equal(whole, spaced)
    np.testing.assert_array_equal(stem, whole[:6])
    assert not len(other)


@given(
    st.lists(st.text("一二三", min_size=2, max_size=4), min_size=1),
    st.text("一二三a ", max_size=30),
)
def test_chinese_words_are_cut_by_longest_match(lexicon, text):
    source = [*"一二三", *lexicon]
    featurizer, places = WordFeaturizer.of(source)
    words = ["[PAD]", "[UNK]", *np.take(source, places)]
    rest, expected = "".join(t if t in "一二三" else "a" for t in plain_tokens(text)), []
    while rest:
        word = max((w for w in [rest[0], *lexicon] if rest.startswith(w)), key=len)
        expected.append("[UNK]" if word == "a" else word)
        rest = rest[len(word) :]
    assert words_of(featurizer, words, [text, text]) == [expected] * 2


def test_segmented_training_text_serves_raw_text():
    texts = ["我 喜欢 这个 手机", "送货 很 快"]
    featurizer, words = WordFeaturizer.learn_with_words(lambda: [texts], None)
    expected = ["我", "喜欢", "送货", "很", "快"]
    assert words_of(featurizer, words, ["我喜欢送货很快"]) == [expected]
    assert featurizer.read_words("我喜欢送货很快") == expected
    assert not WordFeaturizer.learn(lambda: [["送货很快，味道不错 好吃"]], None).join_chinese


def test_the_alphabet_is_fixed_for_english_and_learned_for_chinese():
    english = CharFeaturizer.learn(lambda: [["Hello, world"]], None)
    assert english.is_fixed and len(set(ALPHABET)) == 69
    assert unpadded(english, ["Ab 我"])[0].tolist() == [2, 3, 1, 1]
    assert not CharFeaturizer.learn(lambda: [["我喜欢 it"]], None).is_fixed


@given(st.lists(st.text("aZ9яЖ한𐐀", min_size=1, max_size=30), max_size=5))
def test_elmo_spells_each_word_in_bytes(words):
    featurizer = ElmoFeaturizer.learn(lambda: [["a"]], None)
    spelled = [[258, *word.encode()[:48], 259, *[260] * 50][:50] for word in words]
    assert (unpadded(featurizer, ["", " ".join(words)])[1] - 1).tolist() == spelled


@given(st.sets(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=300))
def test_the_index_finds_its_keys_and_no_others(keys):
    keys = np.array(list(keys), np.int64)
    index = KeyIndex(keys[::2].copy())
    expected = [place // 2 if place % 2 == 0 else -1 for place in range(len(keys))]
    assert index.find(NUMPY, keys, -1).tolist() == expected


@pytest.mark.parametrize("buffer", [50, 10**6])
def test_counting_keeps_the_commonest_in_bounded_memory(buffer, monkeypatch):
    monkeypatch.setattr(vocabulary, "_BUFFER", buffer)
    counter = vocabulary.KeyCounter(limit=3)
    for start in range(100, 5100, 50):
        counter.add(np.array([7] * 700 + [8] * 900 + [9] * 3 + list(range(start, start + 50))))
        assert len(counter.keys) <= 6
    keys, counts = counter.vocabulary()
    assert keys[2:].tolist() == [8, 7, 9]
    assert counts[2:].tolist() == [90_000, 70_000, 300]
