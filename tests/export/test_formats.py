"""Which format a path means, and what is said of an export that cannot be opened."""

import pkgutil
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import keras
import pytest
import tensorflow as tf

import keras_textclf as ktc
from keras_textclf.export import formats as writers
from keras_textclf.runtime.formats import FORMATS, format_for
from tests.samples import build_tiny, tickets, trained

RELEASED = Path(__file__).parents[1] / "released"


def test_every_format_has_a_writer():
    assert {module.name for module in pkgutil.iter_modules(writers.__path__)} == set(FORMATS)


@pytest.mark.parametrize("name", ["m.h5", "m.pb", "m.pt", "m.keras", "m.mlmodel", "M.SafeTensors"])
def test_a_format_that_we_do_not_write_is_refused(name, tmp_path):
    with pytest.raises(ktc.InputError, match="is not an export format"):
        trained("fasttext").export(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["model.v2", "tickets-1.0", "acme.support", "models.pb/3"])
def test_a_folder_may_have_a_dot(name):
    assert format_for(Path(name)).name == "tf_saved_model"


@pytest.mark.parametrize(
    ("path", "name", "message"),
    [
        ("m", "litert", "must end in .tflite"),
        ("m.TFLite", "tf_saved_model", "must be a folder"),
        ("m", "coreml", "choose from"),
    ],
)
def test_the_format_must_suit_the_path(path, name, message):
    with pytest.raises(ktc.InputError, match=message):
        format_for(Path(path), name)


def test_mixed_precision_is_refused_for_a_file(tmp_path):
    keras.config.set_dtype_policy("mixed_float16")
    try:
        model = build_tiny("textcnn", *tickets())
    finally:
        keras.config.set_dtype_policy("float32")
    with pytest.raises(ktc.InputError, match="mixed precision"):
        model.export(tmp_path / "m.tflite")


@pytest.fixture
def released(tmp_path):
    shutil.copytree(RELEASED / "v2_multi_label", tmp_path / "m")
    shutil.copy(RELEASED / "v2_multi_label.tflite", tmp_path / "m.tflite")
    return tmp_path


def test_a_released_file_loads_under_any_name_and_counts_no_cuts(released):
    model = ktc.load_export((released / "m.tflite").rename(released / "asset.bin"))
    with warnings.catch_warnings(action="error"):
        assert len(model.predict(["late " * 5000])) == 1


@pytest.mark.parametrize(
    ("file", "keep", "reason"),
    [
        ("m.tflite", 0, "not a TFLite file"),
        ("m.tflite", 5000, "may be cut short"),
        ("m/1/saved_model.pb", None, "has no saved_model.pb"),
        ("m/1/saved_model.pb", 5000, "Cannot parse"),
        ("m/1/variables/variables.index", None, "has no variables/variables.index"),
    ],
)
def test_a_damaged_export_is_refused_with_the_reason(file, keep, reason, released):
    content = (released / file).read_bytes()
    (released / file).unlink()
    if keep is not None:
        (released / file).write_bytes(content[:keep])
    with pytest.raises(ktc.InputError, match=reason):
        ktc.load_export(released / Path(file).parts[0])


def test_the_models_of_other_programs_are_told_from_damaged_ones(tmp_path):
    double = tf.function(lambda x: 2 * x).get_concrete_function(tf.TensorSpec([1]))
    tf.saved_model.save(tf.Module(), str(tmp_path / "m"), signatures=double)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "m"))
    (tmp_path / "m.tflite").write_bytes(converter.convert())
    for path in tmp_path.iterdir():
        with pytest.raises(ktc.InputError, match="another program wrote"):
            ktc.load_export(path)
    with pytest.raises(ktc.InputError, match="load_model"):
        ktc.load_export(RELEASED / "v2_fasttext.keras")


@pytest.mark.parametrize("file", ["m.tflite", "m/1/variables/variables.index"])
def test_a_file_that_may_not_be_read_is_not_called_damaged(file, released, monkeypatch):
    """The refusal is simulated, since tests may run as root."""
    open_file = Path.open

    def refusing(path, *arguments, **options):
        if path == released / file:
            raise PermissionError(13, "Permission denied", str(path))
        return open_file(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", refusing)
    with pytest.raises(PermissionError):
        ktc.load_export(released / Path(file).parts[0])


def test_a_broken_tensorflow_gets_one_line(released):
    (released / "tensorflow.py").write_text("raise AttributeError('no _ARRAY_API')")
    child = subprocess.run(
        [sys.executable, "-m", "keras_textclf", "explain", "m", "hello"],
        cwd=released,
        capture_output=True,
        text=True,
    )
    (line,) = child.stderr.splitlines()
    assert line.startswith("Error: tensorflow failed to import (AttributeError: no _ARRAY_API)")
