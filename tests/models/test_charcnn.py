import keras
import numpy as np
import pytest

import keras_textclf as ktc
from keras_textclf.layers.base import layers_of
from keras_textclf.layers.convolution import TokenConv

TEXTS, LABELS = ["a fine film", "dull, and far too long for what it has to say"], ["good", "bad"]


def kernels(model, kind):
    return [tuple(layer.kernel.shape) for layer in layers_of(model, kind)]


def test_the_default_has_the_papers_six_convolutions_and_three_dense_layers():
    model = ktc.build_charcnn(TEXTS, LABELS)
    assert [width for width, _, _ in kernels(model, TokenConv)] == [7, 7, 3, 3, 3, 3]
    assert len(kernels(model, keras.layers.Dense)) == 3


def test_the_small_size_is_the_papers_network_and_ignores_padding():
    model = ktc.build_charcnn(TEXTS, LABELS, size="small", max_length=108)
    assert kernels(model, TokenConv) == [(7, 69, 256), (7, 256, 256), *[(3, 256, 256)] * 4]
    assert kernels(model, keras.layers.Dense) == [(4 * 256, 1024), (1024, 1024), (1024, 2)]
    assert [layer.rate for layer in layers_of(model, keras.layers.Dropout)] == [0.5, 0.5]
    assert not layers_of(model, keras.layers.Add)
    together = keras.ops.convert_to_numpy(model(model.tokenize(TEXTS)))
    np.testing.assert_allclose(together[:1], model.predict(TEXTS[:1]), atol=1e-5)


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="one backend shows it")
def test_the_default_learns_english_from_a_few_thousand_rows(shared_data):
    data = ktc.read_dataset(shared_data / "trec" / "train.csv.gz")
    model = ktc.build_charcnn(data.texts[:2000], data.labels[:2000])
    model.fit(validation_split=0, verbose=0)
    assert model.assess(data.texts[2000:], data.labels[2000:]).accuracy > 0.74
