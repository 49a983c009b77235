import keras
import numpy as np
import pytest
from keras import ops

from keras_textclf.layers.bilm import ScalarMix, spell
from keras_textclf.pretrained.elmo import load_elmo
from tests.elmo_files import character_ids, write_tiny_elmo

TEXTS = ["the cat saw the other cat", "北京 the", ""]
IDS = character_ids(TEXTS)
numpy = ops.convert_to_numpy


@pytest.fixture
def bilm(tmp_path):
    return load_elmo(write_tiny_elmo(tmp_path))


def test_a_long_word_keeps_its_end_marker():
    assert spell(b"a" * 60).tolist() == [259, *[98] * 48, 260]


def test_padding_and_other_texts_change_nothing(bilm):
    batch = numpy(bilm(IDS))
    assert batch.shape == bilm.compute_output_shape(IDS.shape) == (3, 6, 3, 32)
    np.testing.assert_allclose(batch[1:2, :2], numpy(bilm(IDS[1:2, :2])), atol=1e-5)
    assert not batch[1, 2:].any()
    assert not batch[2].any()
    assert not numpy(bilm(IDS[2:, :1])).any()


def test_scalar_mix():
    x = np.random.default_rng(0).normal(size=(2, 4, 3, 5)).astype("float32")
    mix = ScalarMix()
    np.testing.assert_allclose(numpy(mix(x)), x.mean(axis=2), atol=1e-6)
    mix.set_weights([np.log([1, 2, 5]), np.array([8.0])])
    np.testing.assert_allclose(numpy(mix(x)), np.array([1, 2, 5]) @ x, atol=1e-5)


@pytest.mark.parametrize("trainable", [False, True])
def test_trains_saves_and_reloads(bilm, tmp_path, trainable):
    bilm.trainable = trainable
    ids = keras.Input((None, 50), dtype="int32")
    model = keras.Model(ids, ScalarMix()(bilm(ids)))
    before = bilm.get_weights()
    model.compile("adam", "mse")
    model.train_on_batch(IDS, np.ones((3, 6, 32), "float32"))
    assert set(map(np.array_equal, before, bilm.get_weights())) == {not trainable}
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    assert len(loaded.trainable_weights) == len(model.trainable_weights)
    np.testing.assert_allclose(loaded.predict_on_batch(IDS), numpy(model(IDS)), atol=1e-5)
