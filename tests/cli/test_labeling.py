import csv
import json

import numpy as np

import keras_textclf as ktc
from keras_textclf.search import auto
from tests.samples import tickets as sample_tickets


def test_suggestions_go_straight_back_into_training(textclf, lite, tickets, tmp_path):
    pile, picked, out = (tmp_path / name for name in ("pile.csv", "next.csv", "m.keras"))
    texts = ["my pin", "card pin", "=invoice overdue", "courier parcel"]
    pile.write_text("it's $ubject,text,label\n" + "".join(f"hello,{text},\n" for text in texts))
    textclf("suggest", lite, pile, "--count", 1, "-o", picked)
    header, *rows = csv.reader(picked.open(encoding="utf-8"))
    assert header == ["it's $ubject", "text", "label", "score"]
    assert [row[1] for row in rows] == ["'=invoice overdue"]

    with picked.open("w", encoding="utf-8", newline="") as file:
        corrected = [[*rows[0][:2], "invoice", rows[0][3]], ["hello", "a pin", "CARD", ""]]
        csv.writer(file).writerows([header, *corrected])
    columns = "--text-column", "it's $ubject", "--text-column", "text", "--label-column", 4
    assert "62 rows" in textclf("train", tickets, picked, *columns, "--out", out).err
    assert ktc.load_model(out).label_names == ["card", "invoice", "parcel"]


def test_audit_writes_the_input_s_columns_and_its_verdict(textclf, tmp_path):
    texts, labels = sample_tickets(150)
    labels[7] = "b"
    rows = [
        f"r{n},{text},{label}\n" for n, (text, label) in enumerate(zip(texts, labels, strict=True))
    ]
    (path := tmp_path / "data.csv").write_text("id,text,label\n" + "".join(rows), encoding="utf-8")
    result = textclf("audit", path, "--output-format", "jsonl", "--ngrams", 1)
    first = json.loads(result.out.splitlines()[0])
    assert 0.25 < first.pop("score") <= 1
    assert first == {"id": "r7", "text": texts[7], "label": "b", "suggested_label": "10"}
    assert " of 150 labels" in result.err


def test_few_rows_for_each_label_get_a_hint(textclf, tickets, tmp_path):
    lines = np.array(tickets.read_text(encoding="utf-8").splitlines(keepends=True))
    (few := tmp_path / "few.csv").write_text("".join(lines[:25]), encoding="utf-8")
    assert "12 rows for each label" in textclf("inspect", few).out
    assert "--pretrained" not in textclf("inspect", tickets).out


def test_rows_with_no_label_can_be_the_pile(textclf, tmp_path, monkeypatch):
    texts, labels = sample_tickets(300)
    rows = [f"{text},{'' if n % 5 else labels[n]}\n" for n, text in enumerate(texts)]
    (path := tmp_path / "some.csv").write_text("text,label\n" + "".join(rows), encoding="utf-8")
    out = "--out", tmp_path / "m.keras"
    assert "pass --blank-unlabeled" in textclf("train", path, *out, status=1).err
    monkeypatch.setattr(auto, "CANDIDATES", auto.CANDIDATES[0:4:3])
    monkeypatch.setattr(auto, "_FOLDS", 1)
    result = textclf("train", path, *out, "--blank-unlabeled", "--time-budget", 600)
    assert "60 rows" in result.err and "fasttext, self-trained" in result.out


def test_a_model_that_keeps_to_its_topics(textclf, tmp_path):
    data, other, model = (tmp_path / name for name in ("data.csv", "other.txt", "m.keras"))
    rows = [f"{text},{label}\n" for text, label in zip(*sample_tickets(300), strict=True)]
    data.write_text("text,label\n" + "".join(rows), encoding="utf-8")
    other.write_text("mi tarjeta no funciona\nwhat a lovely day\nrefund my money invoice\n")
    textclf("train", data, "--keep", 0.95, "--out", model)
    assert [row["label"] for row in textclf("predict", model, other).rows] == ["", "", "10"]
    result = textclf("evaluate", model, data, "--out-of-scope", other)
    assert result.out.startswith("Accuracy") and "refuses 2 of 3 out-of-scope" in result.out
