import json

import pandas
import pytest

from keras_textclf.errors import InputError


def lines(*items):
    return "".join(json.dumps(item) + "\n" for item in items)


def annotation(*choices, question="mood", kind="choices", **marks):
    result = {"from_name": question, "to_name": "text", "type": kind, "value": {kind: [*choices]}}
    return {"completed_by": 1, "result": [result], "was_cancelled": False, **marks}


def task(text, *annotations, **data):
    guess = {"result": annotation("guessed")["result"], "model_version": "1"}
    return {"id": 1, "data": {"text": text, **data}, "annotations": [*annotations]} | {
        "predictions": [guess],
        "project": 3,
    }


def test_label_studio_takes_only_what_was_agreed(read):
    tasks = [
        task("plain", annotation("a"), label="uploaded"),
        task("cancelled", annotation("a", was_cancelled=True), label="uploaded"),
        task("redone", annotation("a", was_cancelled=True), annotation("b")),
        task("untouched", mood="uploaded"),
        task("majority", annotation("a"), annotation("b"), annotation("b")),
        task("tie", annotation("a"), annotation("b")),
        task("truth", annotation("b"), annotation("b"), annotation("a", ground_truth=True)),
    ]
    data = read(json.dumps(tasks), "project.json")
    assert list(data) == [("plain", "a"), ("redone", "b"), ("majority", "b"), ("truth", "a")]
    assert data.notes == [
        "Item 2 and 2 more: skipped, having no accepted or agreed label in Label Studio."
    ]


def test_label_studio_with_several_choices_and_a_taxonomy(read):
    tasks = [task("x", annotation("a", "b")), task("y", annotation("a"))]
    assert read(json.dumps(tasks), "a.json").labels == [["a", "b"], ["a"]]
    tasks = [task("x", annotation(["pets", kind], kind="taxonomy")) for kind in ("cat", "dog")]
    assert read(json.dumps(tasks), "a.json").labels == ["pets > cat", "pets > dog"]


@pytest.mark.parametrize("name", ["min.json", "export.csv", "export.tsv"])
@pytest.mark.parametrize(
    ("answer", "labels"),
    [("b", ["a", "b", "a"]), ({"choices": ["a", "b"]}, [["a"], ["a", "b"], ["a"]])],
)
def test_label_studio_flat(read, name, answer, labels):
    rows = [
        {"note": text, "id": number, "mood": mood, "annotator": 1 + number % 2}
        | {"annotation_id": mood and number, "created_at": "2025-01-01T10:00:00Z", "lead_time": 2}
        for number, (text, mood) in enumerate(
            [("is it far", "a"), ("so it is", answer), ("left alone", None), ("why not so", "a")], 1
        )
    ]
    content = json.dumps(rows)
    if name != "min.json":
        frame = pandas.DataFrame(rows).sort_index(axis=1)
        frame["mood"] = [json.dumps(x) if isinstance(x, dict) else x for x in frame["mood"]]
        content = frame.to_csv(index=False, sep="," if name.endswith("csv") else "\t")
    data = read(content, name)
    assert (data.texts, data.labels) == (["is it far", "so it is", "why not so"], labels)


def prodigy(text, answer, **fields):
    return {"text": text, "_input_hash": 1, "_task_hash": 2, "answer": answer, **fields}


def test_prodigy_binary(read):
    answers = [("x", "accept"), ("y", "reject"), ("z", "ignore")]
    tasks = [prodigy(text, answer, label="SPAM") for text, answer in answers]
    assert list(read(lines(*tasks), "a.jsonl")) == [("x", "SPAM"), ("y", "not_SPAM")]
    tasks.append(prodigy("w", "accept", label="HAM"))
    assert list(read(lines(*tasks), "a.jsonl")) == [("x", "SPAM"), ("w", "HAM")]


def test_prodigy_choice(read):
    options = [{"id": "A", "text": "First"}, {"id": "B", "text": "Second"}]
    tasks = [
        prodigy(text, answer, accept=[*chosen], options=options)
        for text, answer, chosen in [
            ("one", "accept", "A"),
            ("rejected", "reject", "B"),
            ("ignored", "ignore", "B"),
            ("none", "accept", ""),
            ("two", "accept", "B"),
        ]
    ]
    assert list(read(lines(*tasks), "a.jsonl")) == [("one", "A"), ("two", "B")]
    tasks.append(prodigy("both", "accept", accept=["A", "B"]))
    assert read(lines(*tasks), "a.jsonl").labels == [["A"], [], ["B"], ["A", "B"]]


@pytest.mark.parametrize(
    ("cats", "labels"),
    [
        ([{"A": 1.0, "B": 0.0}, {"A": False, "B": True}], ["A", "B"]),
        ([{"A": 1, "B": 1}, {"A": 0, "B": 0}], [["A", "B"], []]),
        ([{"A": 1.0}, {"A": 0.0}], ["A", "not_A"]),
        ([{"A": 1, "B": None}, {"A": None, "B": 0}, {}, {"A": 0, "B": 1}], ["A", "B"]),
    ],
)
def test_spacy_cats(read, cats, labels):
    assert read(lines(*({"text": "x", "cats": one} for one in cats)), "a.jsonl").labels == labels
    assert read(json.dumps([["x", {"cats": one}] for one in cats]), "a.json").labels == labels


@pytest.mark.parametrize(
    ("name", "content", "labels"),
    [
        ("a.csv", "id,text,label,Comments\n1,x,C#,[]\n2,z,,[]\n3,y,b,[]\n", ["C#", "b"]),
        ("a.csv", "id,text,label,Comments\n1,x,a#b,[]\n2,z,,[]\n3,y,b,[]\n", [["a", "b"], ["b"]]),
        (
            "a.jsonl",
            lines(*({"id": 1, "data": t, "label": [*x]} for t, x in ["xa", ("z", ""), "yb"])),
            ["a", "b"],
        ),
        (
            "a.jsonl",
            lines(
                *(
                    {"id": 1, "text": text, "annotation_approver": None}
                    | {"annotations": [{"label": number, "user": 1} for number in numbers]}
                    for text, numbers in [("x", [4]), ("z", []), ("y", [5])]
                )
            ),
            [4, 5],
        ),
    ],
    ids=["csv", "csv of several labels", "jsonl", "early jsonl"],
)
def test_doccano_leaves_out_what_nobody_labelled(read, name, content, labels):
    data = read(content, name)
    assert (data.texts, data.labels) == (["x", "y"], labels)


NLU = """\
version: "3.1"
nlu:
- intent: yes
  examples: |
    - yes: please # now
    - to [Paris](city) or [NY]{"entity": "city", "value": "New York"} [sic]
- synonym: credit
  examples: |
    - credit card
- regex: account
  examples: |
    - \\d{10}
- intent: faq/name
  examples:
  - text: |
      who are [you][{"entity": "bot"}]
    metadata: {tone: plain}
responses:
  utter_hi:
  - text: Hello
"""


def test_rasa(read):
    rows = [("yes: please # now", "yes"), ("to Paris or NY [sic]", "yes")]
    assert list(read(NLU, "nlu.yml")) == [*rows, ("who are you", "faq/name")]


BOT = {"hi": ["hello there", "hey", "你好"], "bye": ["see you", "so long"]}
REPLIES = {"responses": ["Thank you for that", "We will call you back"], "context": [""]}


@pytest.mark.parametrize(
    "document",
    [
        {"intents": [{"tag": tag, "patterns": texts, **REPLIES} for tag, texts in BOT.items()]},
        {"intents": {tag: {"patterns": texts, **REPLIES} for tag, texts in BOT.items()}},
        [{"intent": tag, "text": texts, **REPLIES} for tag, texts in BOT.items()],
        {
            "intents": [
                {"intent": tag, "examples": [{"text": text} for text in texts]}
                for tag, texts in {**BOT, "unknown": []}.items()
            ],
            "entities": [{"entity": "city"}],
        },
        {
            "rasa_nlu_data": {
                "common_examples": [{"text": x, "intent": tag} for tag in BOT for x in BOT[tag]],
                "regex_features": [{"name": "zip", "pattern": "[0-9]{5}"}],
            }
        },
        BOT,
    ],
    ids=["patterns", "by tag", "texts", "objects", "rasa", "bare"],
)
def test_a_chatbots_examples_are_a_row_each(read, document):
    assert list(read(json.dumps(document), "intents.json")) == [
        (text, tag) for tag in BOT for text in BOT[tag]
    ]


def test_examples_that_went_through_pandas(read):
    content = pandas.DataFrame({"tag": BOT.keys(), "patterns": BOT.values()}).to_csv()
    assert list(read(content)) == [(text, tag) for tag in BOT for text in BOT[tag]]


def test_an_object_of_flags(read):
    content = lines(*({"text": "x", "labels": {"a": flag, "b": True}} for flag in (0, 1)))
    assert read(content, "a.jsonl").labels == [["b"], ["a", "b"]]


def test_tokens_and_sentences_stay_one_text(read):
    tokens = [{"text": ["so", "good"], "label": "a"}, {"text": ["so", "bad"], "label": "b"}]
    assert read(lines(*tokens), "a.jsonl").texts == ["so good", "so bad"]
    documents = [{"text": ["It rains.", "We stay."], "label": label} for label in "abab"]
    assert read(lines(*documents), "a.jsonl").texts == ["It rains. We stay."] * 4


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", json.dumps([task("x"), task("y")]), "no task .* has been given a choice"),
        ("a.json", json.dumps([task("x", "broken")]), "looks like a Label Studio export"),
        ("a.jsonl", lines(*[{"text": "x", "cats": {"A": "much"}}] * 2), "looks like a spaCy"),
        ("a.jsonl", lines(*[{"id": 1, "text": "x", "label": [[0, 1, "ORG"]]}] * 2), "not a label"),
        ("domain.yml", "intents:\n- greet\n", "under 'nlu'"),
        ("nlu.yml", "nlu: [\n", "not valid YAML"),
    ],
)
def test_exports_without_labels_of_texts(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)
