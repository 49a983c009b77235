import numpy as np
import pytest

from keras_textclf.pretrained.latent import latent_vectors, word_counts
from keras_textclf.text.words import WordFeaturizer
from tests.samples import TOPICS, tickets


def vectors_of(texts, dim):
    featurizer, words = WordFeaturizer.learn_with_words(lambda: [texts], None)
    counts = word_counts(featurizer, texts)
    return dict(zip(words, latent_vectors(words, [counts], counts.sum(), dim, 0), strict=True))


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def test_words_of_one_topic_start_nearer_than_words_of_two():
    vectors = vectors_of(tickets(300)[0], dim=32)
    first, second, _ = ([vectors[word] for word in words] for words in TOPICS.values())
    within, across = (
        np.mean([cosine(a, b) for a in first for b in others if a is not b])
        for others in (first, second)
    )
    assert within > across + 0.05


def test_a_rare_word_starts_near_one_that_begins_alike():
    vectors = vectors_of([*tickets(300)[0], "refunded"], dim=32)
    assert cosine(vectors["refunded"], vectors["refund"]) > 0.5


def test_words_that_go_together_by_chance_get_no_vectors():
    rows = np.random.default_rng(0).integers(300, size=(1000, 8))
    vectors = vectors_of([" ".join(f"w{n}" for n in row) for row in rows], dim=32)
    assert not np.any([*vectors.values()])


@pytest.mark.parametrize("texts", [["", ""], ["a"], ["a", "", "a"], ["a b", "c"]])
def test_hardly_any_text_gives_finite_vectors_and_none_for_padding(texts):
    vectors = vectors_of(texts, dim=128)
    assert np.isfinite([*vectors.values()]).all()
    assert not vectors["[PAD]"].any()
