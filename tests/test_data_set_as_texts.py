"""A data set's rows are (text, label), which must never be read as a text of two tokens."""

import numpy as np

import keras_textclf as ktc
from keras_textclf.data.examples import Examples


def test_an_export_reads_only_the_texts(bag, messages, tmp_path):
    exported = ktc.load_export(bag.export(tmp_path / "m.tflite"))
    np.testing.assert_array_equal(exported.predict(messages), exported.predict(messages.texts))


def test_labels_given_beside_it_do_not_get_into_the_texts(messages):
    assert Examples(messages, messages.labels).in_memory()[0] == messages.texts


def test_as_unlabelled_texts_it_gives_no_labels(messages):
    model = ktc.build_adversarial_lstm(messages, units=4, unlabeled=messages)
    assert model.memory.unlabeled == messages.texts
