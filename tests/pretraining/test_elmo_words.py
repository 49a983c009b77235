from itertools import product

import numpy as np
import pytest

import keras_textclf as ktc
from keras_textclf.pretrained import elmo_words
from keras_textclf.pretrained.elmo_words import WORDS_FILE, ElmoWords
from keras_textclf.pretraining.passages import Passages
from keras_textclf.text.words import WordFeaturizer
from tests.elmo_files import write_tiny_elmo

WORDS = np.random.default_rng(0).permutation([*map("".join, product("bcdfghjk", repeat=3))])
SUBJECTS = {"sky": ["nebula", *WORDS[:200]], "farm": WORDS[200:400]}


def texts_on(subjects, rows, seed=0):
    random = np.random.default_rng(seed)
    names = list(subjects) * (rows // len(subjects))
    return [" ".join(["the"] * 4 + [*random.choice(subjects[name], 12)]) for name in names], names


@pytest.fixture
def source(tmp_path):
    ElmoWords.learn(texts_on(SUBJECTS, 400)[0], seed=0).save(write_tiny_elmo(tmp_path))
    return tmp_path


def test_words_that_only_the_pretraining_had_get_the_label_of_their_like(source):
    seen = {name: words[:150] for name, words in SUBJECTS.items()}
    unseen = {name: words[150:] for name, words in SUBJECTS.items()}
    model = ktc.build_elmo(*texts_on(seen, 20), source=source, units=16, learning_rate=1e-2)
    model.fit(epochs=60, validation_split=0, verbose=0)
    texts, labels = texts_on(unseen, 40)
    assert model.classify(texts) == labels
    model.save(source / "m.keras")
    exported = ktc.load_export(ktc.load_model(source / "m.keras").export(source / "m.tflite"))
    np.testing.assert_allclose(exported.predict(texts), model.predict(texts), atol=1e-4)


def test_no_word_is_spelled_and_a_word_of_one_text_or_a_rare_identifier_is_not_kept(tmp_path):
    secrets = ["the " + "swordfish " * 9] * 9 + [f"the {word} hunter2 " * 9 for word in "abc"]
    words = ElmoWords.learn([*texts_on(SUBJECTS, 400)[0], *secrets], seed=0)
    keys = WordFeaturizer.of(["nebula", "swordfish", "hunter", "hunter2"])[0].keys[2:]
    assert np.isin(keys, words.keys).tolist() == [True, False, False, False]
    words.save(tmp_path)
    assert b"nebula" not in (tmp_path / WORDS_FILE).read_bytes()


def test_texts_with_no_common_word_give_none(tmp_path):
    ElmoWords.learn(["a b", "b a"], seed=0).save(tmp_path)
    assert ElmoWords.load(tmp_path) is None


def test_words_with_like_neighbours_are_near_though_every_text_has_them_all(monkeypatch):
    monkeypatch.setattr(elmo_words, "_STOP_SHARE", 1)
    random = np.random.default_rng(0)
    groups = WORDS[:120].reshape(6, 20)
    shuffled = (random.permuted(random.permutation(groups), axis=1) for _ in range(50))
    texts = [" ".join([*words.flat, own]) for words, own in zip(shuffled, WORDS[-50:], strict=True)]
    words = ElmoWords.learn(texts, seed=0)
    featurizer, table = words.added_to(WordFeaturizer.of(groups.ravel().tolist())[0])
    vectors = table[2 : featurizer.size, -elmo_words._NEIGHBOUR_AXES :]
    likeness, together = (
        vectors @ vectors.T / vectors.shape[1],
        np.kron(np.eye(6), np.ones((20, 20))) > 0,
    )
    assert likeness[together].mean() > 0.2
    assert abs(likeness[~together].mean()) < 0.02


def test_a_damaged_file_is_named(source):
    (source / WORDS_FILE).write_bytes((source / WORDS_FILE).read_bytes()[:-100])
    with pytest.raises(ktc.InputError, match=r"words\.npz is damaged"):
        ktc.build_elmo(*texts_on(SUBJECTS, 10), source=source)


def test_passages_join_up_into_their_texts():
    texts = [" ".join([f"text {number}."] * 7 * number) for number in range(30)]
    passages = Passages(texts, limit=1e9)
    assert passages.first_texts(1e9) == texts
    assert passages.first_texts(sum(map(len, texts[:4]))) == texts[:4]
