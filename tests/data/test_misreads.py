"""Columns and cells that could be taken for something else, and the advice where we cannot tell."""

import json
import shlex

import click
import pytest

from keras_textclf.cli.options import reads_labels
from keras_textclf.errors import InputError

TITLES = ["rain is due", "a late goal", "sun all week", "cup tie ends"]
BODIES = [f"the whole of story {word} is here" for word in ("one", "two", "three", "four")]
LABELS = ["weather", "sport", "weather", "sport"]
JOINED = [f"{title} {body}" for title, body in zip(TITLES, BODIES, strict=True)]


def table(header, *columns, mark=","):
    rows = [mark.join(map(str, row)) + "\n" for row in zip(*columns, strict=True)]
    return "".join([header + "\n", *rows] if header else rows)


def objects(**columns):
    rows = zip(*columns.values(), strict=True)
    return json.dumps([dict(zip(columns, row, strict=True)) for row in rows])


@pytest.mark.parametrize(
    "header",
    [
        "title,description",
        "headline,text",
        "text_a,text_b",
        "Sentence 1,Sentence 2",
        "text,text_b",
        "premise,hypothesis",
        "",
    ],
)
def test_a_second_column_of_text_is_joined(read, header):
    data = read(table(header and f"{header},label", TITLES, BODIES, LABELS))
    assert (data.texts, data.labels) == (JOINED, LABELS)
    assert "joined" in data.notes[0]


@pytest.mark.parametrize("header", ["body,title,label", "text_b,text_a,label"])
def test_the_order_of_columns_does_not_change_the_text(read, header):
    assert read(table(header, BODIES, TITLES, LABELS)).texts == JOINED


def test_a_caption_and_a_total_are_no_rows(read):
    data = read("Report for May,\n" + table("", [0, 1] * 6, BODIES * 3) + "6,Total\n")
    assert (data.texts, data.labels) == (BODIES * 3, ["0", "1"] * 6)


@pytest.mark.parametrize("header", ["notes,body", "context,text"])
def test_text_that_is_left_out_is_named(read, header):
    data = read(table(f"{header},label", TITLES, BODIES, LABELS))
    assert data.texts == BODIES
    assert f"leaves out {header.split(',')[0]!r}" in data.notes[0]


def test_a_subject_that_repeats_or_is_a_code_is_no_title(read):
    assert read(table("subject,text,label", LABELS, BODIES, [0, 1, 0, 1])).texts == BODIES
    assert (
        read(table("subject,text,label", ["s1", "s2", "s3", "s4"], BODIES, LABELS)).texts == BODIES
    )


BOOKKEEPING = {
    "annotator": ["ann", "bo", "ann", "bo"],
    "projectId": [3] * 4,
    "split": ["train"] * 4,
    "when": ["2025-01-02"] * 4,
    "is_verified": [0, 1, 1, 1],
    "details": [{"a": 1}] * 4,
}


def test_bookkeeping_is_never_the_label(read):
    assert read(objects(text=BODIES, Art=LABELS, **BOOKKEEPING), "a.json").labels == LABELS
    for name, values in BOOKKEEPING.items():
        with pytest.raises(InputError, match="which column holds the label"):
            read(objects(text=BODIES, **{name: values}), "a.json")


def test_a_topic_may_be_named_like_bookkeeping(read):
    content = table("text,price,delivery_time,is_verified", BODIES[:2], [1, 0], [1, 1], [1, 0])
    assert read(content).labels == [["price", "delivery_time"], ["delivery_time"]]


@pytest.mark.parametrize("mark", ["_!_", " ||| "])
def test_long_delimiters_win_over_commas(read, mark):
    texts = [f"{body},and,more" for body in BODIES]
    assert list(read(table("", LABELS, texts, mark=mark))) == list(zip(texts, LABELS, strict=True))


def test_a_header_far_down_is_no_row(read):
    rows = table("", BODIES * 10, LABELS * 10)
    assert read(rows + "text,label\n" + rows).labels == LABELS * 20


@pytest.mark.parametrize("spell", [str, list])
@pytest.mark.parametrize("vector", [[0.2, 0.8], [0, 2, 0]])
def test_scores_and_counts_are_no_labels(read, spell, vector):
    with pytest.raises(InputError, match="holds scores or counts"):
        read(objects(text=BODIES, labels=[spell(vector)] * 4), "a.json")


def test_usual_names_are_found_inside_objects(read):
    inner = [{"text": text} for text in BODIES]
    content = objects(data=inner, meta=[{"label": label} for label in LABELS])
    assert list(read(content, "a.json")) == list(zip(BODIES, LABELS, strict=True))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", objects(text=[[{"role": "user"}]] * 4, label=LABELS)),
        ("a.json", objects(chat=[[{"says": body}] for body in BODIES], label=LABELS)),
        ("a.json", objects(text=BODIES, label=[[{"name": label}] for label in LABELS])),
        ("a.json", json.dumps([[{"says": body}, "a"] for body in BODIES])),
        ("a.csv", table("text,label", BODIES, [{"name": label} for label in LABELS])),
    ],
)
def test_an_object_is_never_read_as_its_repr(read, name, content):
    with pytest.raises(InputError):
        read(content, name)


def test_rows_of_json_keep_their_lists(read):
    rows = [["so it goes", ["a", "b"]], ["here we are", ["a"]]]
    assert list(read(json.dumps(rows), "a.json")) == list(map(tuple, rows))
    with pytest.raises(InputError, match="Save one alone"):
        read(json.dumps({"train": rows, "test": rows}), "a.json")
    assert list(read(json.dumps({"train": rows}), "a.json")) == list(map(tuple, rows))


@pytest.mark.parametrize(
    "spell",
    [
        str,
        lambda row: str(row).replace(",", ""),
        lambda row: "[" + " ".join(f"{flag}." for flag in row) + "]",
        lambda row: str(tuple(map(bool, row))),
        lambda row: ",".join(map(str, row)),
        list,
    ],
)
def test_vectors_of_flags(read, spell):
    def labels(*rows):
        return read(objects(text=BODIES[: len(rows)], labels=[*map(spell, rows)]), "a.json").labels

    assert labels([1, 0, 1], [0, 1, 0], [0, 0, 0]) == [[0, 2], [1], []]
    assert labels([1, 0, 0], [0, 0, 1]) == [0, 2]
    with pytest.raises(InputError, match=r"item 3.*is not 3 zeros and ones"):
        labels([1, 0, 1], [0, 1, 0], [0, 1, 0, 0])
    with pytest.raises(InputError, match=r"item 2.*is not 3 zeros and ones"):
        labels([1, 0, 1], [0, 1], [0, 1, 0])


def test_lists_of_label_numbers_are_no_vectors(read):
    for labels in ([[0, 1], [1]], [[0, 1], [0, 2]]):
        assert read(objects(text=BODIES[:2], labels=labels), "a.json").labels == labels


@pytest.mark.parametrize("word", ["nan", "NaN", "#N/A", "NULL", "<NA>", "\\N", "#REF!"])
@pytest.mark.parametrize("labels", [["pos", "neg"], [0, 1]], ids=str)
@pytest.mark.parametrize("count", [1, 6])
def test_words_for_no_label(read, word, labels, count):
    given = [labels[0], *[word] * count, *labels * 5]
    content = objects(text=list(map(str, range(len(given)))), label=given)
    with pytest.raises(InputError, match="item 2: the row has no label"):
        read(content, "a.json")
    data = read(content, "a.json", skip_incomplete=True)
    assert data.labels == [labels[0], *labels * 5]
    assert data.texts[:2] == ["0", str(count + 1)]


@pytest.mark.parametrize(
    "labels",
    [["NULL", "JOIN"], ["None", "racism"], ["NA", "EU"], ["nan", "eng", "cmn", "yue", "de"]],
    ids=str,
)
def test_such_a_word_may_plainly_be_a_class(read, labels):
    assert read(table("text,label", ["x"] * 4 * len(labels), labels * 4)).labels == labels * 4


def test_among_joined_labels_it_is_none_of_them(read):
    data = read("text,label\nx,a|b\ny,nan\n", label_separator="|")
    assert data.labels == [["a", "b"], []]


def question(name, label):
    return {"from_name": name, "value": {"choices": [label]}}


COMMAS = ["first, then", "one, two, three", "none at all", "a, b, c, d"]
ANSWERS = [[{"result": [question("mood", "calm"), question("area", x)]}] for x in LABELS]
# Content, the options to find in the first message, and the texts and labels that they give.
ADVICE = {
    "two texts": (
        table("question,answer,label", TITLES, BODIES, LABELS),
        ["--text-column question --text-column answer"],
        (JOINED, LABELS),
    ),
    "one of two texts": (
        table("Frage,Lange Antwort,label", TITLES, BODIES, LABELS),
        ["--text-column 'Lange Antwort'"],
        (BODIES, LABELS),
    ),
    "text and label": (
        table("body,comment,topic,intent", BODIES, TITLES, LABELS, "abab"),
        ["--text-column body", "--label-column topic"],
        (BODIES, LABELS),
    ),
    "delimiter": (
        table("", LABELS, COMMAS, mark="~~"),
        ["--delimiter '~~'"],
        (COMMAS, LABELS),
    ),
    "encoding, delimiter and blanks": (
        "text::label\n卡::a\nx::\n".encode("gb18030"),
        ["--encoding gb18030", "--delimiter ::", "--skip-incomplete"],
        (["卡"], ["a"]),
    ),
    "commas after a header": (
        table("label,text", LABELS, COMMAS),
        ["--extra-cells text"],
        (COMMAS, LABELS),
    ),
    "commas with no header": (
        table("", range(8), LABELS * 2, BODIES + COMMAS),
        ["--extra-cells text"],
        (BODIES + COMMAS, LABELS * 2),
    ),
    "stray quote and comma": (
        'text,label\n"so, it goes,a\nfine,b\n',
        ["--no-quotes", "--extra-cells text"],
        (['"so, it goes', "fine"], ["a", "b"]),
    ),
    "few rows to a label": (
        "weather rain is due\nsport a late goal\n",
        ["--format label-text"],
        (TITLES[:2], LABELS[:2]),
    ),
    "joined labels": (
        "text,label\nx,a#b\ny,a\nz,b\nw,\n",
        ["--label-separator '#'"],
        (list("xyzw"), [["a", "b"], ["a"], ["b"], []]),
    ),
    "labels on lines": (
        'text,label\nx,"a\nb"\ny,a\n',
        ["--label-separator '\\n'"],
        (["x", "y"], [["a", "b"], ["a"]]),
    ),
    "whole labels": (
        "text,label\nx,a|b\ny,a\nz,\n",
        ["--label-separator none --skip-incomplete"],
        (["x", "y"], ["a|b", "a"]),
    ),
    "a class": ("text,label\nx,a\ny,#N/A\n", ["--keep-label '#N/A'"], (["x", "y"], ["a", "#N/A"])),
    "objects": (
        objects(text=[{"en": x} for x in BODIES], label=[{"name": x} for x in LABELS]),
        ["--text-column text.en", "--label-column label.name"],
        (BODIES, LABELS),
    ),
    "bare answers": (
        objects(text=TITLES[:3], _input_hash=[1, 2, 3], answer=["accept", "reject", "ignore"]),
        ["--label-column answer"],
        (TITLES[:2], ["accept", "reject"]),
    ),
    "questions": (
        objects(data=[{"text": text} for text in BODIES], annotations=ANSWERS),
        ["--label-column area"],
        (BODIES, LABELS),
    ),
}


@click.command()
@reads_labels
def parse(reading):
    return reading


@pytest.mark.parametrize("case", ADVICE)
def test_following_the_first_message_gives_the_right_reading(read, case):
    content, advice, expected = ADVICE[case]
    with pytest.raises(InputError) as raised:
        read(content, "data.txt")
    assert [part for part in advice if part not in str(raised.value)] == []
    options = parse(shlex.split(" ".join(advice)), standalone_mode=False)
    data = read(content, "data.txt", **options)
    assert (data.texts, data.labels) == expected
