import json
import pickle
import zipfile

import keras
import numpy as np
import pytest

import keras_textclf as ktc
from keras_textclf.errors import InputError
from tests.samples import build_tiny, run_python, tickets, trained

TEXTS, LABELS = tickets()


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == "config.json":
                change((config := json.loads(content))["config"])
                content = json.dumps(config)
            new.writestr(name, content)
    return target


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    trained("fasttext").save(path := tmp_path_factory.mktemp("saved") / "model.keras")
    return path


def test_a_file_holds_no_training_text(saved):
    with zipfile.ZipFile(saved) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any(text.encode() in content for text in TEXTS)
    with pytest.raises(InputError, match="holds no training data"):
        ktc.load_model(saved).fit()


def test_a_newer_format_is_refused_by_name(saved, tmp_path):
    newer = rewritten(saved, tmp_path / "new.keras", lambda c: c.update(format_version=99))
    with pytest.raises(InputError, match="format version 99"):
        ktc.load_model(newer)


def test_truncated_and_foreign_files_are_refused(saved, tmp_path):
    (tmp_path / "cut.keras").write_bytes(saved.read_bytes()[:5000])
    keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]).save(tmp_path / "other.keras")
    for name in "cut.keras", "other.keras":
        with pytest.raises(InputError, match=f"{name} is not a whole keras_textclf model"):
            ktc.load_model(tmp_path / name)


def test_a_file_with_code_in_it_is_refused(tmp_path):
    model = trained("fasttext")
    output = keras.layers.Lambda(lambda x: x)(model.output)
    ktc.TextClassifier(model.input, output, model.description).save(tmp_path / "code.keras")
    with pytest.raises(InputError):
        ktc.load_model(tmp_path / "code.keras")


def test_a_failed_save_leaves_the_earlier_file(saved, monkeypatch):
    def full_disk(model, path):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(keras.Model, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        trained("fasttext").save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("name", ["model.weights.h5", "model.keras"])
def test_load_weights_refuses_another_vocabulary_of_the_same_size(name, tmp_path):
    source, twin = (build_tiny("textcnn", ["a b", "c"], [0, 1], seed=seed) for seed in (0, 1))
    other = build_tiny("textcnn", ["a b", "d"], [0, 1], seed=2)
    (source.save if name == "model.keras" else source.save_weights)(tmp_path / name)
    twin.load_weights(tmp_path / name)
    np.testing.assert_array_equal(twin.predict(["a"]), source.predict(["a"]))
    before = other.predict(["a"])
    with pytest.raises(InputError, match="another vocabulary"):
        other.load_weights(tmp_path / name)
    np.testing.assert_array_equal(other.predict(["a"]), before)


def test_a_pickled_model_scores_in_a_process_that_has_imported_nothing(tmp_path):
    (path := tmp_path / "pickled").write_bytes(pickle.dumps(trained("fasttext")))
    code = "import pickle, sys; print(*pickle.load(open(sys.argv[1], 'rb')).classify(sys.argv[2:]))"
    assert run_python(code, path, *TEXTS).split() == LABELS


def test_loading_never_serialises_a_layer(tmp_path, monkeypatch):
    """Keras knows shared objects by their address, which a temporary's may share with another's."""
    model = build_tiny("bilstm", TEXTS, LABELS, layers=12, units=2)
    model.save(tmp_path / "deep.keras")
    monkeypatch.setattr(keras.layers.LSTM, "get_config", None)
    loaded = ktc.load_model(tmp_path / "deep.keras")
    assert all(map(np.array_equal, loaded.get_weights(), model.get_weights()))


@pytest.mark.parametrize(
    ("left_out", "reason"),
    [("assets/", "lack the tokenizer for ngrams"), ("model.weights", "model.weights.h5")],
)
def test_an_error_says_what_a_file_lacks(saved, tmp_path, left_out, reason):
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(tmp_path / "m.keras", "w") as new:
        for name in old.namelist():
            if not name.startswith(left_out):
                new.writestr(name, old.read(name))
    with pytest.raises(InputError, match=reason):
        ktc.load_model(tmp_path / "m.keras")


def test_an_unreadable_file_is_not_called_broken(saved, monkeypatch):
    def deny(path):
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr(zipfile, "ZipFile", deny)  # No mode keeps a file from root.
    with pytest.raises(PermissionError):
        ktc.load_model(saved)


def test_a_replaced_file_keeps_its_permissions_and_its_links(tmp_path):
    (real := tmp_path / "version1").touch(0o600)
    (link := tmp_path / "current.keras").symlink_to(real)
    trained("fasttext").save(link)
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600
    assert ktc.load_model(link).classify(TEXTS) == LABELS
