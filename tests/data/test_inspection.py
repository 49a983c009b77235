import json

import pytest

from keras_textclf.data.dataset import Dataset
from keras_textclf.data.inspection import inspect_dataset


@pytest.fixture(params=[False, True], ids=["memory", "stream"])
def inspect(request, tmp_path):
    def dataset(name, rows):
        path = tmp_path / f"{name}.jsonl"
        path.write_text("\n".join(json.dumps({"text": a, "label": b}) for a, b in rows))
        return Dataset(path, {}, stream=request.param)

    return lambda rows, test=None: inspect_dataset(
        dataset("train", rows),
        max_length=4,
        test=test and dataset("test", test),
    )


def test_near_duplicates_are_a_problem(inspect):
    topics = ["lost my card", "new pin please", "where is it", "too slow again", "no luck here"]
    report = inspect([(f"{n} {text}", "a") for n in range(3) for text in topics] + [("b", "b")])
    assert (report.duplicates, report.near_duplicates) == (0, 10)
    assert "Near-duplicates of an earlier text: 10" in str(report)


def test_findings(inspect):
    rows = [("lost card", "a"), ("Lost  CARD", "b"), ("你好", "a"), ("你好", "a"), ("привет", "a")]
    rows += [("", "a"), (" ", "b"), ("one two three four five six seven", "a")]
    report = inspect(rows, test=[("LOST card", "A"), ("new", "c"), ("", "a")])
    found = json.loads(json.dumps(report.to_dict()))
    expected = {
        "rows": 8,
        "label_counts": {"a": 6, "b": 2},
        "cut_texts": 1,
        "cut_token_share": 3 / 16,
        "scripts": {"Latin": 3, "Han": 2, "Cyrillic": 1, "no letters": 2},
        "empty_texts": 2,
        "duplicates": 2,
        "conflicts": 1,
        "conflict_examples": [{"text": "lost card", "labels": ["a", "b"]}],
        "test_overlap": 1,
        "unseen_test_labels": ["c"],
    }
    assert {key: found[key] for key in expected} == expected
    assert found["lengths"]["max"] == 7
    assert str(report).count("Problem: ") == len(found["problems"]) == 7


def test_clean_data_has_no_problems(inspect):
    report = inspect([(f"text {i}", i % 2) for i in range(10)])
    assert (report.problems, report.test_overlap) == ([], None)
    assert str(report).endswith("No problems found.")


def test_three_rows_are_shown_as_they_were_read(inspect):
    report = inspect([(f"text\t{i} " + "and on " * (i // 100), i % 2) for i in range(4001)])
    assert [row["label"] for row in report.sample] == [0, 0, 0]
    assert [row["text"].split()[1] for row in report.sample] == ["0", "2000", "4000"]
    assert "  'text\\t0 ' -> 0\n" in str(report)
    assert max(map(len, str(report).splitlines()[:6])) < 200


def test_a_label_that_every_row_has(inspect):
    (problem,) = inspect([(f"text {i}", ["all", "ab"[i % 2]]) for i in range(10)]).problems
    assert "every row has: 'all'" in problem


def test_measurements_are_reported(inspect):
    assert "measurements" in inspect([(f"text {i}", i / 7) for i in range(60)]).problems[0]


def test_imbalance(inspect):
    (problem,) = inspect([(f"text {i}", i < 5) for i in range(55)]).problems
    assert "imbalanced, 50 rows against 5" in problem


def test_the_order_of_several_labels_is_no_conflict(inspect):
    rows = [("x", ["a", "b"]), ("x", ["b", "a"]), ("y", ["a"]), ("y", ["a", "b"])]
    assert [example["text"] for example in inspect(rows).conflict_examples] == ["y"]
