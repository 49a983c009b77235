import json

import h5py
import numpy as np
import pytest
from keras import ops

from keras_textclf.data.corpus import Corpus
from keras_textclf.errors import InputError
from keras_textclf.layers.bilm import BiLM
from keras_textclf.pretrained.elmo import load_elmo, save_elmo
from tests.elmo_files import character_ids, write_tiny_elmo
from tests.elmo_module import write_hub_module
from tests.samples import build_tiny, tickets


@pytest.fixture(scope="module")
def references(shared_data):
    return shared_data / "elmo_reference"


def assert_matches_reference(bilm, folder):
    texts = [group[0] for group in json.loads(next(folder.glob("*sentences.json")).read_text())]
    top = ops.convert_to_numpy(bilm(character_ids(texts)))[:, :, -1]
    for k, actual in enumerate(top):
        with h5py.File(folder / f"lm_embeddings_{k}.hdf5") as file:
            expected = np.hstack(file["0"][()])
        np.testing.assert_allclose(actual[: len(expected)], expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ["allennlp", "bilm_tf"])
def test_reference_outputs(references, name):
    assert_matches_reference(load_elmo(references / name), references / name)


def test_reference_word_vectors(references):
    folder = references / "allennlp"
    words = (folder / "vocab_test.txt").read_text().split()
    plain = [i for i, word in enumerate(words) if word not in ("<S>", "</S>")]
    actual = ops.convert_to_numpy(load_elmo(folder)(character_ids(words)))[plain, 0, 0]
    with h5py.File(folder / "elmo_token_embeddings.hdf5") as file:
        np.testing.assert_allclose(actual, np.tile(file["embedding"][plain], 2), atol=1e-5, rtol=0)


def test_a_hub_module_gives_the_reference_outputs(references, tmp_path):
    module = write_hub_module(tmp_path / "hub", references / "allennlp" / "lm_weights.hdf5")
    assert_matches_reference(load_elmo(module), references / "allennlp")


def test_a_hub_module_without_skips_and_boundaries_is_followed(references, tmp_path):
    import tensorflow as tf

    weights = references / "bilm_tf" / "lm_weights.hdf5"
    module = write_hub_module(tmp_path / "hub", weights, skip=False, boundaries=False)
    signature = tf.saved_model.load(str(module), tags=[]).signatures["tokens"]
    expected = signature(tokens=tf.constant([["so", "it", "goes"]]), sequence_len=tf.constant([3]))
    loaded = load_elmo(module)
    copy = BiLM.from_config(loaded.get_config())
    copy.build(None)
    copy.set_weights(loaded.get_weights())
    for bilm in loaded, copy:
        top = ops.convert_to_numpy(bilm(character_ids(["so it goes", "a b c d e"])))[:1, :3, -1]
        np.testing.assert_allclose(top, expected["lstm_outputs2"], atol=1e-5)


def test_saving_gives_back_allennlps_own_files(references, tmp_path):
    original = references / "allennlp"
    save_elmo(load_elmo(original), tmp_path)
    options = [json.loads((folder / "options.json").read_text()) for folder in (original, tmp_path)]
    assert options[0] == options[1]
    with (
        h5py.File(original / "lm_weights.hdf5") as old,
        h5py.File(tmp_path / "weights.hdf5") as new,
    ):
        names = []
        old.visit(names.append)
        for name in names:
            if isinstance(old[name], h5py.Dataset):
                np.testing.assert_array_equal(new[name][()], old[name][()])


def test_a_hub_module_that_computes_something_else_is_refused(references, tmp_path):
    weights = references / "allennlp" / "lm_weights.hdf5"
    with pytest.raises(InputError, match="do not reproduce the module's own output"):
        load_elmo(write_hub_module(tmp_path / "hub", weights, forget_bias=0.9))


def test_published_file_names(tmp_path):
    for path in list(write_tiny_elmo(tmp_path).iterdir()):
        path.rename(tmp_path / f"elmo_2x1024_128_2048cnn_1xhighway_{path.name}")
    assert load_elmo(tmp_path).projection_dim == 16


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"dim": 7}, "W_0 has shape"), ({"n_layers": 3}, "lacks .*Cell2")],
)
def test_options_that_do_not_fit_the_weights(tmp_path, change, reason):
    path = write_tiny_elmo(tmp_path) / "options.json"
    options = json.loads(path.read_text())
    options["lstm"] |= change
    path.write_text(json.dumps(options))
    with pytest.raises(InputError, match=reason):
        load_elmo(tmp_path)


def test_missing_and_damaged_files(tmp_path):
    with pytest.raises(InputError, match="neither a folder nor"):
        load_elmo(tmp_path / "absent")
    with pytest.raises(InputError, match=r"options\.json, and holds 0"):
        load_elmo(tmp_path)
    (write_tiny_elmo(tmp_path) / "weights.hdf5").write_text("damaged")
    with pytest.raises(InputError, match="cannot load ELMo"):
        load_elmo(tmp_path)


def test_words_train_beside_a_frozen_bilm_that_reads_each_text_once(monkeypatch):
    model, read, features = build_tiny("elmo", *tickets(30)), [], Corpus.features
    monkeypatch.setattr(Corpus, "features", lambda *a: read.append(1) or features(*a))
    before = model.get_layer("embedding").table.numpy().copy()
    history = model.fit(epochs=3, validation_data=tickets(30), verbose=0).history
    assert len(read) == 2  # The training rows and the validation rows.
    assert (model.get_layer("embedding").table.numpy() != before)[2:].any(axis=1).all()
    assert model.assess(*tickets(30)).accuracy == pytest.approx(history["val_accuracy"][-1])
