import numpy as np

from keras_textclf.text.vocabulary import TextCounter


def test_a_full_counter_forgets_the_keys_that_fewest_texts_have():
    counter, nearly = TextCounter(enough=4, limit=50), np.arange(1, 21)
    for text in range(3):
        counter.add(nearly, np.full(20, text))
    counter.add(np.arange(100, 2100), np.full(2000, 3))
    assert not counter.is_common(nearly).any()
    counter.add(nearly, np.full(20, 4))
    assert counter.is_common(nearly).all()
