import zipfile

import h5py
import pytest

import keras_textclf as ktc
from keras_textclf.cli import inputs
from keras_textclf.cli.builder_flags import builder_flags, builder_options
from keras_textclf.models import model_names


@pytest.fixture
def fits(monkeypatch):
    """Each model that is fitted, with the arguments of `fit`."""
    calls, fit = [], ktc.TextClassifier.fit

    def spy(model, *data, **settings):
        calls.append((model, settings))
        return fit(model, *data, **settings)

    monkeypatch.setattr(ktc.TextClassifier, "fit", spy)
    return calls


def test_default_training(trained, model, folder):
    assert trained.out.startswith(f"Saved {model}")
    assert "60 rows, 2 labels" in trained.err and "Epoch 1: loss" in trained.err
    assert "Accuracy on 60 held-out rows: 100.0% (95% interval 94.0% to 100.0%)" in trained.out
    assert "commonest label alone gets 50.0%" in trained.out
    assert trained.out.endswith(
        f"Next: textclf export {model} --to {model.with_suffix('.tflite')}\n"
    )
    loaded = ktc.load_model(model)
    assert loaded.description.architecture == "fasttext"
    assert loaded.text_columns == ["it's $ubject", "text"]
    assert loaded.classify(["my pin", "快递"]) == ["card", "parcel"]
    assert not list(folder.glob("*.resume"))


def test_the_file_holds_no_optimizer_state(model):
    with zipfile.ZipFile(model) as archive, h5py.File(archive.open("model.weights.h5")) as weights:
        assert all(array.size <= 8 for array in weights["optimizer/vars"].values())


def test_flags_reach_the_builder_and_fit(textclf, tickets, tmp_path, fits, monkeypatch):
    monkeypatch.setattr(inputs, "STREAM_FROM", 100)
    (tmp_path / "more.txt").write_text("zebra\nzebra crossing\n")
    (tmp_path / "m.keras.resume").write_text("stale")
    result = textclf(
        *("train", "--filters", 3, tickets, "--kernel-sizes=1,2", "--model", "textcnn"),
        *("--embedding-dim", 8, "--epochs", 2, "--batch-size", 10, "--seed", 7),
        *("--learning-rate", 0.05),
        *("--class-weight", "card=2", "--monitor", "val_accuracy", "--validation", tickets),
        *("--unlabeled", tmp_path / "more.txt", "--precision", "card=0.5"),
        *("--log-dir", tmp_path / "logs", "--out", tmp_path / "m.keras"),
    )
    ((fitted, settings),) = fits
    assert fitted.memory.examples.source.stream
    assert settings["class_weight"] == {"card": 2} and settings["batch_size"] == 10
    assert "validating on 60" in result.err and "best val_accuracy" in result.err
    assert fitted.history.epoch == [0, 1] and list(tmp_path.glob("logs/*/events*"))
    loaded = ktc.load_model(tmp_path / "m.keras")
    assert loaded.encoder.output.shape[-1] == 6 and loaded.description.seed == 7
    assert "zebra" in loaded.featurizers["words"].words
    assert loaded.thresholds[0] > 0 == loaded.thresholds[1]


def test_a_precision_out_of_reach_keeps_the_model(textclf, tickets, tmp_path):
    other = tmp_path / "other.csv"
    other.write_text("text,label\npin,parcel\ncourier,parcel\n")
    result = textclf(
        *("train", tickets, "--epochs", 1, "--validation", other, "--resume"),
        *("--precision", "card=0.9", "--out", tmp_path / "m.keras"),
        status=1,
    )
    assert "starts afresh" in result.err and "saved without that" in result.err
    assert not ktc.load_model(tmp_path / "m.keras").thresholds.any()


@pytest.mark.parametrize("name", model_names())
def test_every_builder_option_has_a_flag(textclf, name):
    flags = {flag.name for flag in builder_flags(name)}
    assert set(builder_options(name)) - flags <= {"unlabeled", "vocab_size", "num_classes"}
    listed = textclf("models", name).out
    assert all(f"--{flag.replace('_', '-')}" in listed for flag in flags)


def test_models_shows_defaults(textclf):
    shown = " ".join(textclf("models", "textcnn", "bert").out.split())
    assert "--kernel-sizes N,N The widths, in words. By default 2,3,4." in shown
    assert "--trainable / --no-trainable Whether" in shown and "By default --trainable." in shown
