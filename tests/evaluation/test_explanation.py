import json
import re
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_textclf.errors import InputError
from keras_textclf.evaluation.explanation import explain_by_occlusion
from keras_textclf.heads import SingleLabel

WEIGHTS = {"good": [0, 2], "bad": [1, 0], "好": [0, 3], "superb": [0, 30]}


def test_scores_are_the_change_in_log_odds_from_one_call(word_model):
    model = word_model(WEIGHTS, [False, True])
    explanation = model.explain("GOOD, not bad 很好")
    assert (explanation.label, len(model.calls)) == (True, 1)
    scores = {word.text: word.score for word in explanation.words}
    assert scores == pytest.approx(
        {"GOOD": 2, ",": 0, "not": 0, "bad": -1, "很": 0, "好": 3}, abs=1e-5
    )
    assert json.loads(json.dumps(explanation.to_dict()))["words"][0]["text"] == "GOOD"
    assert [word.text for word in model.explain("good bad", label=False).top()] == ["bad"]


def test_words_still_rank_when_the_probability_is_one(word_model):
    explanation = word_model(WEIGHTS, "ab").explain("superb good 好 film")
    assert explanation.probability == 1
    assert [word.text for word in explanation.top(3)] == ["superb", "好", "good"]


def test_labels_of_a_multi_label_model_are_explained_apart(word_model):
    explanation = word_model(WEIGHTS, "ab", multi_label=True).explain("good bad", "b")
    assert [word.score for word in explanation.words] == pytest.approx([2, 0], abs=1e-5)


def test_removing_the_top_words_hurts_far_more_than_random_ones(demo_model, demo_rows):
    rng = np.random.default_rng(0)

    def drop(explanation, words):
        text = explanation.text
        for word in sorted(words, key=lambda word: -word.start):
            text = f"{text[: word.start]} {text[word.end :]}"
        column = demo_model.label_names.index(explanation.label)
        return explanation.probability - demo_model.predict([text])[0, column]

    found = [demo_model.explain(text) for text, _ in demo_rows[-60:]]
    top = np.mean([drop(e, e.top(2)) for e in found])
    random = np.mean(
        [drop(e, [e.words[i] for i in rng.permutation(len(e.words))[:2]]) for e in found]
    )
    assert top > max(0.3, 4 * random)


@pytest.mark.parametrize("words", [1, 400, 401, 1500, 200_000])
def test_work_is_bounded_and_every_word_is_scored(words):
    text, batches = "good " + "word " * (words - 1), []

    def predict(texts):
        batches.append(texts)
        return [[0.1, 0.9] if variant.startswith("good") else [0.5, 0.5] for variant in texts]

    spans = [(start, start + 4) for start in range(0, len(text), 5)]
    explanation = explain_by_occlusion(predict, text, spans, SingleLabel("ab"), lambda _: 1)
    (batch,) = batches
    assert len(batch) <= 401
    assert sum(map(len, batch)) < 10_000_000
    assert [word[1:3] for word in explanation.words] == spans
    assert explanation.top(1)[0].text == "good"
    assert sum(word.score for word in explanation.words) == pytest.approx(np.log(9))


@given(
    st.lists(st.text(max_size=4) | st.sampled_from([" good ", "\x1b[2J", "\x9b", "\u202e", "<i>"]))
)
def test_any_text_is_shown_whole_and_inert(word_model, parts):
    text = "".join(parts)
    explanation = word_model(WEIGHTS, ["<a>", "\x07b"]).explain(text)
    plain = explanation.to_terminal(color=False)
    assert re.sub(r"\x1b\[[\d;]+m", "", explanation.to_terminal()) == plain
    assert not any(
        unicodedata.category(c) == "Cc" or c == "\u202e" for c in plain.replace("\n", "")
    )
    assert len(plain.split("\n")[1]) == len(text)
    assert set(re.findall(r"</?(\w*)", explanation._repr_html_())) <= {"p", "b", "mark"}


def test_colour_only_on_a_terminal(word_model):
    explanation = word_model(WEIGHTS, "ab").explain("good\tbut bad")
    assert str(explanation) == "b (73.1%)\ngood but bad\ngood +2.00"
    colours = re.findall(r"\x1b\[([\d;]+)m(\w+)\x1b\[0m", explanation.to_terminal())
    assert [word for _, word in colours] == ["good", "bad"]
    assert colours[0][0] != colours[1][0]


@pytest.mark.parametrize(("arguments", "name"), [((["a"],), "text"), (("a", "z"), "label")])
def test_bad_arguments_are_named(word_model, arguments, name):
    with pytest.raises(InputError, match=name):
        word_model(WEIGHTS, "ab").explain(*arguments)
