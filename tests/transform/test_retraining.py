import numpy as np
import pytest

import keras_textclf as ktc

ANIMALS = [f"the {animal} is {state}" for animal in ("zebra", "otter") for state in "abcdefghij"]


def test_new_words_and_labels_are_learned_and_the_old_model_is_left_alone(bag, messages):
    before = bag.predict(ANIMALS)
    texts, labels = messages.texts[:100] + ANIMALS, messages.labels[:100] + ["Animal"] * 20
    new = ktc.retrain(bag, texts, labels, verbose=0)
    assert new.label_names == [*bag.label_names, "Animal"]
    assert new.classify(["the zebra is", "the otter is"]) == ["Animal", "Animal"]
    assert new.assess(messages.texts[-100:], messages.labels[-100:]).accuracy > 0.65
    np.testing.assert_array_equal(bag.predict(ANIMALS), before)


def test_labels_without_rows_are_named_and_the_file_s_columns_remembered(bag, tmp_path):
    (tmp_path / "new.csv").write_text("message,label\na zebra,animal\nmy bill,billing\n")
    with pytest.warns(UserWarning, match="no rows for 4 .*'account', 'delivery'"):
        new = ktc.retrain(bag, ktc.read_dataset(tmp_path / "new.csv"), epochs=1, verbose=0)
    assert (new.text_columns, bag.text_columns) == (["message"], [])
