import json
import os
from importlib import import_module

import numpy as np
import pytest

from keras_textclf.cli.predict import Answers
from keras_textclf.heads import MultiLabel
from keras_textclf.runtime.predictor import Predictor


@pytest.fixture
def lines(tmp_path):
    (tmp_path / "lines.txt").write_text("my pin\n\n=快递\n", encoding="utf-8")
    return tmp_path / "lines.txt"


def test_rows_keep_their_order_and_columns(textclf, model, tickets, monkeypatch):
    sizes, of = [], Answers.of
    monkeypatch.setattr(import_module("keras_textclf.cli.predict"), "CHUNK_ROWS", 25)
    monkeypatch.setattr(Answers, "of", lambda self, t: sizes.append(len(t)) or of(self, t))
    rows = textclf("predict", model, tickets).rows
    assert list(rows[0]) == ["id", "it's $ubject", "text", "label", "predicted_label", "score"]
    assert [row["id"] for row in rows] == list(map(str, range(60))) and sizes == [25, 25, 10]
    assert all(row["label"] == row["predicted_label"] for row in rows)


def test_the_models_text_columns_are_used(textclf, lite, tmp_path):
    (tmp_path / "in.csv").write_text("it's $ubject,text\npin,\ncourier,\n")
    rows = textclf("predict", lite, tmp_path / "in.csv").rows
    assert [row["label"] for row in rows] == ["card", "parcel"]


def test_abstaining_runners_up_and_probabilities(textclf, lite, lines):
    unsure = float(textclf("predict", lite, lines).rows[1]["score"])
    flags = "--min-confidence", unsure + 1e-5, "--top-k", 5, "--probabilities"
    rows = textclf("predict", lite, lines, *flags).rows
    assert [row["label"] for row in rows] == ["card", "", "parcel"]
    assert rows[2]["text"] == "'=快递" and rows[2]["top2_label"] == "card"
    assert rows[2]["score"] == rows[2]["top1_score"] == rows[2]["p_parcel"]
    assert "top3_label" not in rows[0]


def test_several_labels_per_text():
    class Tags(Predictor):
        head, thresholds = MultiLabel(["a", "b"]), np.float32([0.5, 0.5])

        def predict(self, texts):
            return np.array([[0.9, 0.8], [0.1, 0.2], [0.5, 0.4]], np.float32)

    rows = Answers(Tags(), 0.5, None, False).of(["", "", ""])
    assert rows == [[["a", "b"], 0.72], [[], 0.72], [None, 0.3]]


def test_json_lines_by_flag_or_by_suffix(textclf, lite, lines, tmp_path):
    printed = textclf("predict", lite, lines, "--output-format", "jsonl").out
    assert textclf("predict", lite, lines, "-o", tmp_path / "out.jsonl").out == ""
    assert (tmp_path / "out.jsonl").read_text(encoding="utf-8") == printed
    assert [json.loads(line)["text"] for line in printed.splitlines()] == ["my pin", "", "=快递"]


def test_a_bad_row_leaves_the_earlier_output(textclf, lite, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"text": "pin"}\n' * 1100 + "{oops\n")
    (out := tmp_path / "out.csv").write_text("earlier")
    assert "line 1101" in textclf("predict", lite, tmp_path / "in.jsonl", "-o", out, status=1).err
    assert out.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


def test_a_pipe_is_written_to_and_not_replaced(textclf, lite, lines, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        textclf("predict", lite, lines, "-o", pipe)
        assert reader.read().startswith(b"text,label,score\n")


def test_no_rows(textclf, lite, tmp_path):
    (tmp_path / "in.csv").write_text("id,text\n")
    assert textclf("predict", lite, tmp_path / "in.csv").out == "id,text,label,score\n"
