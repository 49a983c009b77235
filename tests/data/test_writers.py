import csv
import datetime
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_textclf.data.dataset import Dataset, read_records
from keras_textclf.data.writers import WRITERS, output_columns
from keras_textclf.errors import InputError


def written(format, columns, cells, **added):
    out = io.StringIO(newline="")
    WRITERS[format](out, columns, list(added)).write(cells, list(added.values()))
    out.seek(0)
    return json.loads(out.read()) if format == "jsonl" else dict(zip(*csv.reader(out), strict=True))


@pytest.mark.parametrize("format", WRITERS)
def test_a_clash_of_names_loses_nothing(format):
    row = written(format, ["text", "label"], ["x", "true"], label="guess")
    assert row == {"text": "x", "label": "true", "predicted_label": "guess"}


NAMES = st.lists(st.sampled_from(["a", "b", "predicted_a", "predicted_predicted_a"]), unique=True)


@given(NAMES, NAMES)
def test_output_columns_are_distinct(columns, added):
    names = output_columns(columns, added)
    assert names[: len(columns)] == columns
    assert len(set(names)) == len(columns) + len(added)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", " =1", "＝1", "- item"])
def test_formulas_stay_text_in_csv_only(text):
    assert written("csv", [text], [text], label=text) == {
        f"'{text}": f"'{text}",
        "label": f"'{text}",
    }
    assert written("jsonl", ["text"], [text]) == {"text": text}


@pytest.mark.parametrize("number", ["-1", "-0.5", "-1e-05", -3, -0.25])
def test_negative_numbers_stay_numbers(number):
    assert written("csv", ["n"], [number]) == {"n": str(number)}


@given(st.text(st.sampled_from('a,"\n\r\t=卡')))
def test_any_text_survives(text):
    assert written("csv", ["text"], ["a" + text], label="x")["text"] == "a" + text
    assert written("jsonl", ["text"], [text], label="x")["text"] == text


def predicted(path, columns, rows):
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = WRITERS["csv"](stream, columns, ["label", "score"])
        for *cells, label in rows:
            writer.write(cells, [label, 0.5])
    return path


TEXTS = st.text(st.sampled_from("''=+-@1a ,\"\t\r\n\\＝"), max_size=6)
LABELS = st.sampled_from(["+1", "-1", "-neg", "@a", "'+1", "'tis", "'-1"])


@given(st.lists(st.tuples(TEXTS, LABELS), min_size=1, max_size=5))
def test_our_csv_runs_no_formula_and_reads_back(tmp_path_factory, rows):
    path = predicted(tmp_path_factory.getbasetemp() / "out.csv", ["text"], rows)
    with path.open(newline="", encoding="utf-8") as stream:
        for text, label, _ in csv.reader(stream):
            for cell in (text.lstrip(), label):
                assert not cell.startswith(tuple("=+-@＝")) or cell[1:].isdigit()
    assert list(Dataset(path, {})) == rows
    assert [record.text for record in read_records(path)] == [text for text, _ in rows]


def test_several_labels_and_numbered_columns_read_back(tmp_path):
    rows = [("1", "@bob hi there", ["+1", "-neg"]), ("2", "so it goes", ["+1"]), ("1", "no", [])]
    path = predicted(tmp_path / "out.csv", ["1", "2"], rows)
    assert list(Dataset(path, {})) == [row[1:] for row in rows]


def test_another_files_texts_keep_their_apostrophes(tmp_path):
    (tmp_path / "a.csv").write_text("text,label\n'@home' is dull,'-neg\n'tis fine,'+1\n")
    assert list(Dataset(tmp_path / "a.csv", {})) == [
        ("'@home' is dull", "-neg"),
        ("'tis fine", "+1"),
    ]


def test_values_that_are_not_strings():
    columns, cells = ["none", "day", "tags"], [float("nan"), datetime.date(2024, 1, 2), ["a"]]
    added = {"label": ["a", "b"], "score": np.float32(0.5)}
    as_json, as_csv = (written(format, columns, cells, **added) for format in ("jsonl", "csv"))
    assert list(as_json.values()) == [None, "2024-01-02", ["a"], ["a", "b"], 0.5]
    assert list(as_csv.values()) == ["", "2024-01-02", '["a"]', "a|b", "0.5"]


def test_a_column_that_appears_late():
    columns, out = ["text"], io.StringIO()
    as_csv, as_json = (WRITERS[format](out, columns, ["label"]) for format in ("csv", "jsonl"))
    as_json.write(["x"], ["a"])
    columns.append("late")
    as_json.write(["y", 1], ["b"])
    assert json.loads(out.getvalue().splitlines()[-1]) == {"text": "y", "late": 1, "label": "b"}
    with pytest.raises(InputError, match=r"'late'.*JSON Lines"):
        as_csv.write(["y", 1], ["b"])
