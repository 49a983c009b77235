import keras
import numpy as np
import pytest

from keras_textclf.training.counted_table import CountedTable
from keras_textclf.training.labeled import Labeled
from tests.samples import build_tiny, tickets

TEXTS, LABELS = tickets(60)


def still(texts=TEXTS, labels=LABELS):
    """A model whose steps change next to nothing."""
    return build_tiny("textcnn", texts, labels, learning_rate=1e-9)


def table_of(model):
    return model.get_layer("embedding").table.numpy().copy()


def added(model, texts, labels):
    """What the counts of these rows add to a table."""
    table = CountedTable.of(model)
    return table.count(Labeled.for_training(model, texts, labels, None)[0]).ratios @ table.axes


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("multi_label", [False, True])
def test_a_batch_sees_the_counts_of_the_other_rows_alone(seed, multi_label):
    random = np.random.default_rng(seed)
    words = [
        "pay",
        "paying",
        "payment",
        "payments",
        *(f"{a}x{b}" for a in "abcde" for b in "abcde"),
    ]
    texts = [" ".join(random.choice(words, random.integers(1, 7))) for _ in range(40)]
    labels = [list(random.choice(list("xyz"), 1 + multi_label, replace=False)) for _ in texts]
    model = still(texts, labels)
    data = Labeled.for_training(model, texts, labels, random.random(40) + 0.5)[0]
    table, batch = CountedTable.of(model), random.permutation(40)[:8]
    counts, others = table.count(data), table.count(data.without(batch))
    others._prior = counts._prior
    expected = others._ratios(others._words, others._of_stems) @ table.axes

    ids, index = np.unique(data.corpus.arrays(batch)["words"], return_inverse=True)
    seen = counts.ratios[ids] @ table.axes + counts.offsets(batch, ids, index)
    np.testing.assert_allclose(seen, expected[ids], atol=1e-5)


def test_words_that_each_mark_one_text_teach_nothing():
    """With its own label counted, each would give the answer away."""
    texts = [f"{a}{b}{c}" for a in "abcdefgh" for b in "abcdefgh" for c in "abcdefgh"]
    labels = np.random.default_rng(0).choice(["x", "y"], len(texts))
    model = build_tiny("textcnn", texts, labels, learning_rate=0.02)
    model.optimizer.table_ratio = 0.0
    model.get_layer("embedding").table.assign(table_of(model) * 0)
    history = model.fit(epochs=3, validation_split=0, verbose=0).history
    assert max(history["accuracy"]) < 0.6


@pytest.mark.filterwarnings("ignore::keras_textclf.UselessModelWarning")
def test_held_out_and_weightless_rows_are_not_counted():
    texts, labels = [*TEXTS, "zebra", "zebra crossing", "quail"], [*LABELS, "b", "b", "b"]
    model = still(texts, labels)
    before, weights = table_of(model), [*[1] * 62, 0]
    model.fit(epochs=1, validation_split=np.arange(55, 62), sample_weight=weights, verbose=0)
    moved = np.abs(table_of(model) - before).max(axis=1) > 1e-4
    assert moved[model.tokenize(["refund zebra quail"])["words"][0]].tolist() == [
        True,
        False,
        False,
    ]


@pytest.mark.filterwarnings("ignore::keras_textclf.UselessModelWarning")
@pytest.mark.parametrize("first", [{}, {"validation_split": 0.3, "refit": True}])
def test_a_later_fit_on_the_same_rows_counts_none_twice(first):
    model = still()
    expected = table_of(model) + added(model, TEXTS, LABELS)
    model.fit(epochs=1, verbose=0, **first)
    model.fit(epochs=1, validation_split=0, verbose=0)
    np.testing.assert_allclose(table_of(model), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore::keras_textclf.UselessModelWarning")
def test_a_later_fit_on_other_rows_keeps_the_counts():
    model = still()
    model.fit(epochs=1, validation_split=0, verbose=0)
    before = table_of(model)
    model.fit(["refund parcel", "late login"], ["b", "10"], epochs=1, validation_split=0, verbose=0)
    np.testing.assert_allclose(table_of(model), before, atol=1e-4)


@pytest.mark.filterwarnings("ignore::keras_textclf.UselessModelWarning")
@pytest.mark.parametrize("case", ["frozen table", "own optimizer"])
def test_a_table_that_is_not_ours_to_train_gets_no_counts(case):
    model = still()
    model.get_layer("embedding").trainable = case != "frozen table"
    model.compile(keras.optimizers.SGD(1e-9) if case == "own optimizer" else None)
    before = table_of(model)
    model.fit(epochs=1, validation_split=0, verbose=0)
    np.testing.assert_allclose(table_of(model), before, atol=1e-6)
