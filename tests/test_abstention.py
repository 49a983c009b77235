import numpy as np
import pytest

import keras_textclf as ktc
from keras_textclf.data.examples import Examples
from keras_textclf.heads import SingleLabel
from keras_textclf.training.neighbours import independence_weights

RANDOM = np.random.default_rng(0)
WORDS = np.array(["".join(word) for word in RANDOM.choice([*"bdgklmnprstaeiou"], (4000, 6))])


def rows(count, topics=(0, 1, 2), random=RANDOM):
    """Each topic has words of its own, most of them rare, and all share some."""
    odds = 1 / np.arange(1, 801)
    labels = random.choice(topics, count).tolist()
    own = [random.choice(WORDS[label::5], 5, p=odds / odds.sum()) for label in labels]
    return [" ".join([*words, *random.choice(WORDS[4:100:5], 3)]) for words in own], labels


TRAIN, NEW, OTHER = rows(3000), rows(2000)[0], rows(200, topics=[3])[0]


def refused(model, texts):
    return np.mean([answer is None for answer in model.classify(texts)])


@pytest.fixture(scope="module", params=["fasttext", "textcnn"])
def model(request):
    options = {"embedding_dim": 32, "filters": 16} if request.param == "textcnn" else {}
    model = getattr(ktc, f"build_{request.param}")(*TRAIN, **options)
    model.fit(verbose=0)
    model.set_abstention(keep=0.9)
    return model


def test_the_share_asked_for_is_kept_and_other_topics_are_refused(model):
    assert refused(model, NEW) == pytest.approx(0.1, abs=0.04)
    assert refused(model, OTHER) > 0.95
    assert model.scope(NEW[:3]).dtype == np.float32 and model.scope([]).shape == (0,)


def in_runs(lengths):
    """Each text is written so many times in a row, with its first three words changed."""
    random = np.random.default_rng(len(lengths))
    texts, labels = rows(len(lengths), random=random)
    endings = np.repeat([text.split(maxsplit=3)[3] for text in texts], lengths)
    labels = np.repeat(labels, lengths).tolist()
    openings = [rows(1, [label], random)[0][0].split()[:3] for label in labels]
    return [" ".join([*a, b]) for a, b in zip(openings, endings, strict=True)], labels


def test_rows_that_were_written_in_runs_do_not_set_the_bar_too_high():
    model = ktc.build_fasttext(*in_runs([1, 1, 1, 3] * 700))
    model.fit(validation_split=0.3, verbose=0)
    model.set_abstention(keep=0.8)
    assert refused(model, in_runs([1] * 3000)[0]) == pytest.approx(0.2, abs=0.03)


def test_rows_in_any_order_but_runs_weigh_the_same():
    head, positions = SingleLabel([0, 1, 2]), np.arange(0, 3000, 3)
    texts, labels = map(np.array, TRAIN)
    for order in np.arange(3000), np.argsort(labels):
        examples = Examples(texts[order], labels[order])
        assert set(independence_weights(head, examples, positions)) == {1}


def test_among_many_labels_an_export_scores_alike(tmp_path):
    model = ktc.build_fasttext(TRAIN[0], [row % 60 for row in range(3000)])
    model.fit(epochs=3, validation_split=0, verbose=0)
    model.set_abstention(texts=NEW[:100])
    assert model.description.scope.spread_weight > 0
    export = ktc.load_export(model.export(tmp_path / "m.tflite"))
    np.testing.assert_allclose(export.scope(NEW[:20]), model.scope(NEW[:20]), atol=1e-3)


@pytest.mark.parametrize("name", ["m.keras", "m", "m.tflite", "m.onnx"])
def test_every_runtime_refuses_alike(model, name, tmp_path):
    texts = [*NEW[:40], *OTHER[:5], ""]
    if name == "m.keras":
        model.save(tmp_path / name)
        again = ktc.load_model(tmp_path / name)
    else:
        again = ktc.load_export(model.export(tmp_path / name))
        outputs = again.serve([OTHER[0].encode()])
        assert outputs["refused"].all() and not outputs["decided"].any()
        assert not any(outputs["label"][0])
    np.testing.assert_allclose(again.scope(texts), model.scope(texts), atol=1e-3)
    assert again.classify(texts) == model.classify(texts)


def test_a_loaded_model_needs_texts_and_can_use_examples_of_what_to_refuse(model, tmp_path):
    model.save(tmp_path / "m.keras")
    loaded = ktc.load_model(tmp_path / "m.keras")
    with pytest.raises(ktc.InputError, match="has not learned"):
        loaded.set_abstention(0.95)
    with pytest.raises(ktc.InputError, match="at least 100 texts"):
        loaded.set_abstention(0.99, texts=NEW[:50])
    loaded.set_abstention(0.95, texts=NEW[:1000], out_of_scope=OTHER[:100])
    assert refused(loaded, NEW[1000:]) == pytest.approx(0.05, abs=0.02)
    assert refused(loaded, OTHER[100:]) > 0.9
    loaded.set_abstention(1)
    assert refused(loaded, OTHER) == 0


def test_pruning_moves_the_threshold_with_the_scores():
    large = ktc.build_fasttext(*TRAIN, embedding_dim=32)
    large.fit(verbose=0)
    large.set_abstention(keep=0.9)
    shrunk = ktc.shrink(large, "300KB", NEW[:500])
    assert shrunk.vocabulary_after < shrunk.vocabulary_before / 4
    assert refused(shrunk.model, NEW[500:]) == pytest.approx(refused(large, NEW[500:]), abs=0.03)
