import numpy as np
import pytest

import keras_textclf as ktc
from tests.samples import build_tiny, tickets


def test_the_student_answers_like_its_teacher(bag, messages):
    unlabeled = messages.texts[-100:]
    student = ktc.distill(bag, unlabeled, "fasttext", verbose=0)
    assert student.label_names == bag.label_names
    assert np.abs(student.predict(unlabeled) - bag.predict(unlabeled)).max(axis=1).mean() < 0.15


def test_an_impossible_size_is_refused_before_training(bag, monkeypatch):
    monkeypatch.setattr(ktc.TextClassifier, "fit", lambda *_, **__: pytest.fail("It trained."))
    with pytest.raises(ktc.InputError, match="takes at least"):
        ktc.distill(bag, ["a zebra"], "fasttext", max_size="10KB", verbose=0)


def test_a_multi_label_bert_hands_on_its_vectors_and_thresholds():
    texts, labels = tickets()
    teacher = build_tiny("bert", texts, [[label, "all"] for label in labels], trainable=False)
    teacher.set_threshold("b", 0.7)
    student = ktc.distill(teacher, ["a zebra"], verbose=0, filters=4, embedding_dim=8)
    assert (student.multi_label, student.label_names) == (True, teacher.label_names)
    assert student.memory.embedding_coverage == 1
    np.testing.assert_array_equal(student.thresholds, teacher.thresholds)
    assert np.abs(student.predict(texts).sum(axis=1) - 1).min() > 1e-3


def test_made_up_texts_do_not_make_a_rare_word_or_an_identifier_common(bag, messages):
    unlabeled = [*messages.texts[-30:], "my password is swordfish and my card 4111111111111111"]
    student = ktc.distill(bag, unlabeled, "textcnn", verbose=0, filters=4, embedding_dim=8)
    assert "swordfish" not in student.featurizers["words"].words
    known, unknown = student.tokenize(["4111111111111111", "5222222222222222"])["words"]
    assert known == unknown
