"""Different words are told apart, and the spellings of one word agree."""

import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_textclf.text.arrays import NUMPY, code_points
from keras_textclf.text.characters import CharFeaturizer, ElmoFeaturizer
from keras_textclf.text.ngrams import NgramFeaturizer, SubwordFeaturizer
from keras_textclf.text.scanning import fold, token_spans
from keras_textclf.text.unicode import word_folding
from keras_textclf.text.words import WordFeaturizer

LEARNERS = {
    "words": lambda texts: WordFeaturizer.learn(lambda: [texts], None),
    "ngrams": lambda texts: NgramFeaturizer.learn(lambda: [texts], None, [2, 4]),
    "characters": lambda texts: CharFeaturizer.learn(lambda: [texts], None),
    "subwords": lambda texts: SubwordFeaturizer.learn(lambda: [texts], None, [3]),
    "elmo": lambda texts: ElmoFeaturizer.learn(lambda: [texts], None),
}
COMPOSED = ["Việt", "한국어", "パンが", "ᾄδω"]
ENGLISH = [f"the cafe was {word} and we went on" for word in ["good", "bad", "shut"] * 30]


def ids_of(featurizer, text):
    return featurizer.pad(NUMPY, featurizer.encode_texts([text]))[0].tolist()


@pytest.mark.parametrize("kind", ["words", "ngrams", "characters", "elmo"])
@pytest.mark.parametrize(
    "pair", ["bán bạn", "año ano", "zahlen zählen", "мой мои", "パン バン", "أمل امل"]
)
def test_words_that_differ_in_a_mark_are_told_apart(kind, pair):
    words = pair.split()
    featurizer = LEARNERS[kind]([f"{word} {other}" for word in words for other in ("so", "da")])
    assert ids_of(featurizer, words[0]) != ids_of(featurizer, words[1])


def test_a_common_accented_word_is_its_own_among_english_texts():
    featurizer = LEARNERS["words"]([*ENGLISH * 5, *["año", "ano"] * 5])
    assert ids_of(featurizer, "año") != ids_of(featurizer, "ano")


@pytest.mark.parametrize("kind", ["words", "ngrams", "characters", "subwords"])
@pytest.mark.parametrize("more", [[], ["a café", "the café"]])
def test_an_english_model_reads_a_stray_accent_as_none(kind, more):
    featurizer = LEARNERS[kind](ENGLISH + more)
    assert ids_of(featurizer, "the Café wäs good") == ids_of(featurizer, "the cafe was good")


def test_a_word_that_is_counted_without_its_accent_is_spelled_without():
    assert "naive" in LEARNERS["words"]([*ENGLISH, "so naïve", "not naïve"]).words


@pytest.mark.parametrize("kind", LEARNERS)
@pytest.mark.parametrize(
    ("usual", "other"),
    [
        *((word, unicodedata.normalize("NFD", word)) for word in COMPOSED),
        ("việt", "viê\u0323t"),
        ("パン", "ﾊﾟﾝ"),
        ("замок", "за\u0301мок"),
        ("كتب", "كَتَبَ"),
        ("كتاب", "كتـــاب"),
        ("أكل", unicodedata.normalize("NFD", "أَكَلَ")),
        ("שלום", "שָׁלוֹם"),
    ],
)
def test_the_spellings_of_a_word_agree(kind, usual, other):
    featurizer = LEARNERS[kind]([f"{usual} so", f"da {usual}"])
    assert ids_of(featurizer, other) == ids_of(featurizer, usual) != ids_of(featurizer, "zzz")


@pytest.mark.parametrize("cased", [False, True])
def test_every_letter_folds_as_its_decomposition_does(cased):
    chars = [chr(code) for code in range(0xC0, 0xD7A4)]
    letters = [c for c in chars if c.isalpha() and not unicodedata.is_normalized("NFD", c)]

    def folded(texts):
        codes = fold(NUMPY, word_folding(cased), code_points(texts))[0]
        return "".join(map(chr, codes)).split("\0")

    decomposed = folded([unicodedata.normalize("NFD", letter) for letter in letters])
    found = zip(letters, folded(letters), decomposed, strict=False)
    assert [letter for letter, whole, parts in found if whole != parts] == []


@given(st.lists(st.text("ae\u0301\u0323\u0302 ᄒ\u1161\u11abハ\u309a", max_size=9), min_size=1))
def test_marks_never_reach_into_another_text(texts):
    featurizer = LEARNERS["elmo"](texts)
    assert featurizer.encode_texts(texts).lengths.tolist() == [
        len(token_spans(text)) for text in texts
    ]


def test_elmo_gets_the_bytes_of_a_composed_word():
    ids = np.array(ids_of(LEARNERS["elmo"]([]), "Cafe\u0301")[0]) - 1
    assert bytes(ids[1:6].tolist()) == "Café".encode()


@pytest.mark.parametrize(
    "text", ["so good\n", "so good\r\n", " \tso good  ", "\nso good", "so\r\ngood", "so  good"]
)
def test_white_space_and_line_ends_change_nothing_for_charcnn(text):
    featurizer = LEARNERS["characters"](ENGLISH)
    assert ids_of(featurizer, text) == ids_of(featurizer, "so good")
