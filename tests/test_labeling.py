import numpy as np
import pytest

import keras_textclf as ktc
from keras_textclf.heads import SingleLabel
from keras_textclf.runtime.suggestions import most_instructive
from tests.samples import tickets, trained

TEXTS, LABELS = tickets(600)
FLIPPED = list(range(5, 600, 30))


def test_audit_puts_flipped_labels_first_and_counts_them():
    labels = list(LABELS)
    for row in FLIPPED:
        labels[row] = LABELS[row - 200]
    found = ktc.audit(TEXTS, labels)
    assert sorted(suspect.row for suspect in found[:20]) == FLIPPED
    assert all(s.suggested == LABELS[s.row] != s.label for s in found[:20])
    assert found.estimated_wrong == pytest.approx(20, abs=3)
    assert found.to_pandas()["score"].is_monotonic_decreasing


def test_audit_finds_a_missing_and_an_extra_label_among_several():
    labels = [
        [label, "urgent"] if "!" in text else [label]
        for text, label in zip(TEXTS, LABELS, strict=True)
    ]
    urgent = next(row for row, given in enumerate(labels) if len(given) == 2)
    labels[urgent], labels[599] = labels[urgent][:1], [*labels[599], "2"]
    found = {suspect.row: suspect.suggested for suspect in ktc.audit(TEXTS, labels)[:4]}
    assert "urgent" in found[urgent] and "2" not in found[599]


def test_audit_names_labels_that_overlap_and_refuses_noise():
    found = ktc.audit(TEXTS, [f"b{n % 2}" if x == "b" else x for n, x in enumerate(LABELS)])
    assert [{pair.first, pair.second} for pair in found.overlaps] == [{"b0", "b1"}]
    with pytest.raises(ktc.InputError, match="cannot be audited"):
        ktc.audit(TEXTS, ["a", "b", "c"] * 200)


def test_suggestions_are_doubtful_and_unlike_each_other():
    torn = np.float32([[0.5, 0.5, 0, 0], [0.49, 0.51, 0, 0], [0, 0, 0.48, 0.52], [1, 0, 0, 0]])
    head = SingleLabel(range(4))
    assert most_instructive(["a", "b", "c", "d"], torn, head, 2) == [0, 2]
    assert sorted(most_instructive(["a", "A ", " ", "d"], torn, head, 9)) == [0, 3]
    model = trained("fasttext")
    assert model.suggest(["refund money paid", "refund late", "late driver"], count=1) == [1]
    assert model.suggest([]) == []


def test_a_result_is_a_table_in_which_text_stays_text():
    result = trained("fasttext").assess(["refund money", "late"], ["10", "<b>$x$"])
    assert result.to_pandas()["label"].tolist() == ["10", "2", "b", "<b>$x$"]
    page = result._repr_html_()
    assert "<th>recall</th>" in page and "<b>" not in page and "$x$" not in page
