"""Commands lose nothing, and do not call a failure a success."""

import shutil

import numpy as np
import pytest

import keras_textclf as ktc


@pytest.mark.parametrize(
    ("line", "target"),
    [
        ("predict m.tflite data.csv -o m.tflite", "m.tflite"),
        ("predict m.tflite data.csv -o ./data.csv", "data.csv"),
        ("predict m.keras data.csv -o link", "m.keras"),
        ("evaluate m.tflite data.csv --report data.csv", "data.csv"),
        ("evaluate m.keras data.csv --report m.keras", "m.keras"),
        ("distill m.keras data.csv -o m.keras", "m.keras"),
        ("train m.keras --format csv -o m.keras", "m.keras"),
    ],
)
def test_no_output_replaces_an_input(
    textclf, line, target, model, lite, tickets, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for source, name in (model, "m.keras"), (lite, "m.tflite"), (tickets, "data.csv"):
        shutil.copy(source, name)
    (tmp_path / "link").symlink_to("m.keras")
    before = (tmp_path / target).read_bytes()
    assert "which is being read" in textclf(*line.split(), status=1).err
    assert (tmp_path / target).read_bytes() == before


def write(path, labels):
    random = np.random.default_rng(0)
    words = ["".join(word) for word in random.choice([*"bdgklmnprstaeiou"], (300, 5))]
    rows = [f"{' '.join(random.choice(words, 8))},{label}\n" for label in labels]
    path.write_text("text,label\n" + "".join(rows))
    return path


def test_a_useless_model_fails_and_is_kept(textclf, tmp_path):
    data, out = write(tmp_path / "noise.csv", ["a", "b"] * 200), tmp_path / "m.keras"
    result = textclf("train", data, "--out", out, status=1)
    assert result.err.count("no better than always giving the commonest label") == 1
    assert ktc.load_model(out).label_names == ["a", "b"]


def test_measurements_are_refused_before_training(textclf, tmp_path):
    ratings = np.random.default_rng(0).uniform(1, 5, 600).round(3)
    result = textclf(
        "train", write(tmp_path / "r.csv", ratings), "-o", tmp_path / "m.keras", status=1
    )
    assert "measurements" in result.err and not (tmp_path / "m.keras").exists()


def test_predict_counts_the_texts_that_were_cut(textclf, model, lite, tmp_path):
    (tmp_path / "long.txt").write_text("pin\n" + "my pin " * 9000 + "\n")
    for path in model, lite:
        assert "1 of the texts were cut" in textclf("predict", path, tmp_path / "long.txt").err
