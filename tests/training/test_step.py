import gc
import threading
import time
import weakref

import keras
import numpy as np
import pytest
from keras import ops

import keras_textclf as ktc
from keras_textclf.training.adversarial import Adversary
from tests.samples import build_tiny, tickets

TEXTS, LABELS = tickets()
QUIET = {"verbose": 0, "validation_split": 0}
NO_DROPOUT = {"dropout": 0.0, "embedding_dropout": 0.0}


def test_a_step_changes_only_the_rows_of_its_batch():
    model = build_tiny("textcnn", TEXTS, LABELS)
    table = model.get_layer("embedding").table
    before = table.numpy()
    model.fit(["refund money"] * 200, ["10"] * 200, epochs=1, **QUIET)
    changed = np.take(
        model.featurizers["words"].words, np.flatnonzero((table.numpy() != before).any(1))
    )
    assert sorted(changed) == ["[UNK]", "money", "refund"]


def test_one_seed_gives_one_result():
    def predictions(seed):
        model = build_tiny("textcnn", TEXTS, LABELS, seed=seed)
        model.fit(epochs=2, verbose=0)
        return model.predict(TEXTS)

    first = predictions(1)
    np.testing.assert_array_equal(predictions(1), first)
    assert not np.allclose(predictions(2), first)


@pytest.mark.parametrize(
    "loss",
    [
        "sparse_categorical_crossentropy",
        "categorical_crossentropy",
        "categorical_focal_crossentropy",
    ],
)
def test_a_users_own_compile_is_honoured(loss):
    model = build_tiny("textcnn", TEXTS, LABELS)
    model.compile(optimizer := keras.optimizers.Adam(0.03), loss, metrics=["accuracy"])
    history = model.fit(epochs=12, batch_size=8, validation_data=(TEXTS, LABELS), verbose=0)
    assert model.optimizer is optimizer and int(optimizer.iterations.numpy()) == 12 * 3
    assert history.history["val_accuracy"][-1] == 1


def test_train_on_batch_takes_tokenized_texts():
    model = build_tiny("fasttext", TEXTS, LABELS)
    targets = np.eye(3, dtype="float32")[[model.label_names.index(label) for label in LABELS]]
    for _ in range(3):
        model.train_on_batch(model.tokenize(TEXTS), targets)
    assert model.classify(TEXTS) == LABELS


def test_no_step_runs_before_its_callbacks_have():
    model, counts = build_tiny("bilstm", TEXTS, LABELS), []

    def count(*_, **__):
        time.sleep(0.02)
        counts.append(int(callback.model.optimizer.iterations.numpy()))

    callback = keras.callbacks.LambdaCallback(on_train_batch_begin=count)
    for _ in range(2):
        model.fit(epochs=1, batch_size=8, callbacks=[callback], **QUIET)
    assert counts == list(range(6))


def test_other_ways_to_run_the_step_give_the_same_model():
    def trained(**options):
        model = build_tiny("fasttext", TEXTS, LABELS)
        model.compile(**options)
        # At the labels' shares its gradient would be rounding error, which Adam makes a step of.
        model.logits_layer.bias.assign([0.3, 0.1, -0.4])
        model.fit(epochs=2, batch_size=len(TEXTS) // 2, **QUIET)
        model.train_on_batch(model.tokenize(TEXTS), np.full((len(TEXTS), 3), 1 / 3, "float32"))
        return model.predict(TEXTS)

    usual = trained()
    if keras.backend.backend() != "torch":  # Keras has no such option there.
        np.testing.assert_allclose(trained(steps_per_execution=2), usual, atol=1e-5)
    np.testing.assert_allclose(trained(run_eagerly=True, jit_compile=False), usual, atol=1e-5)


@pytest.mark.parametrize("name", ["textcnn", "rcnn"])
def test_mixed_precision_trains(name):
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        model = build_tiny(name, TEXTS, LABELS, learning_rate=0.01)
    finally:
        keras.config.set_dtype_policy("float32")
    losses = model.fit(epochs=12, batch_size=8, **QUIET).history["loss"]
    assert losses[-1] < 0.8 * losses[0]
    assert model.predict(TEXTS).dtype == np.float32


def test_the_perturbation_matches_finite_differences():
    model = build_tiny(
        "adversarial_lstm", TEXTS, LABELS, embedding_dim=3, epsilon=2.0, **NO_DROPOUT
    )
    x = {"words": ops.convert_to_tensor(model.tokenize(["refund my money", "late"])["words"])}
    y, weights = ops.convert_to_tensor(np.eye(3, dtype="float32")[:2]), ops.ones(2)
    adversary = Adversary(model, x, y, weights)
    shift = ops.convert_to_numpy(adversary.clean()[-1])

    slope = np.zeros_like(shift)
    for place in np.ndindex(shift.shape):
        step = np.zeros_like(shift)
        step[place] = 0.05
        up, down = (adversary.loss(adversary.lookup.vectors, s)[0] for s in (step, -step))
        slope[place] = ops.convert_to_numpy(up - down)
    expected = 2.0 * slope / np.linalg.norm(slope, axis=(1, 2), keepdims=True)
    np.testing.assert_allclose(shift, expected, atol=0.02)
    assert not shift[1, 1:].any()


def test_adversarial_losses_add_up_and_honour_weights():
    def first_loss(weight=1.0, **options):
        model = build_tiny("adversarial_lstm", TEXTS, LABELS, **NO_DROPOUT, **options)
        weights = np.full(len(TEXTS), weight)
        history = model.fit(epochs=1, batch_size=len(TEXTS), sample_weight=weights, **QUIET)
        return history.history["loss"][0]

    assert first_loss(epsilon=2.0) > 2 * first_loss(epsilon=0.0) + 0.01
    assert first_loss(0.0, epsilon=2.0) == 0
    assert first_loss(0.0, epsilon=2.0, unlabeled=tickets(seed=1)[0]) > 1e-4


@pytest.mark.parametrize(("words", "error"), [(30, 1e-4), (20_000, 0.05)])
def test_embeddings_are_normalised_by_frequency(words, error):
    ranks = np.exp(np.random.default_rng(0).uniform(0, np.log(words), (2000, 30))).astype(int)
    model = ktc.build_adversarial_lstm(ranks.astype(str).tolist(), [0, 1] * 1000, embedding_dim=8)
    counts = model.featurizers["words"].counts
    rows = ops.convert_to_numpy(model.get_layer("embedding")(np.arange(len(counts), dtype="int32")))
    np.testing.assert_allclose(np.average(rows, axis=0, weights=counts), 0, atol=error)
    squares = np.average(rows**2, axis=0, weights=counts)
    np.testing.assert_allclose(squares, 1, atol=0.01 + error)


def float16_gap(seed):
    keras.config.set_dtype_policy("mixed_float16")
    try:
        half = build_tiny("textcnn", TEXTS, LABELS, seed=seed, **NO_DROPOUT)
    finally:
        keras.config.set_dtype_policy("float32")
    full = build_tiny("textcnn", TEXTS, LABELS, seed=seed, **NO_DROPOUT)
    for model in half, full:
        model.fit(epochs=4, batch_size=8, **QUIET)
    assert type(half.optimizer) is type(full.optimizer)
    assert np.ptp(full.predict(TEXTS)) > 0.05
    return np.abs(half.predict(TEXTS) - full.predict(TEXTS)).max()


def test_float16_keeps_the_schedule_and_the_sparse_updates():
    """Rounding can send one run another way. A lost schedule would move them all."""
    assert np.median([float16_gap(seed) for seed in range(3)]) < 0.005


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="it has the graphs")
def test_validation_is_traced_once_and_before_the_first_epoch_ends(monkeypatch):
    from keras_textclf.backend import tensorflow_kernels

    trace, traces, ready = tensorflow_kernels.trace, threading.Semaphore(0), []
    monkeypatch.setattr(tensorflow_kernels, "trace", lambda *x: (trace(*x), traces.release())[0])
    wait = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: ready or ready.append(traces.acquire(timeout=60))
    )
    model = build_tiny("textcnn", TEXTS, LABELS)
    model.fit(epochs=2, validation_data=(TEXTS, LABELS), verbose=0, callbacks=[wait])
    assert ready == [True]
    assert not traces.acquire(blocking=False)


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="it has the graphs")
@pytest.mark.parametrize("name", ["textcnn", "bilstm", "charcnn", "transformer"])
def test_a_deleted_model_leaves_no_graph_to_hold_its_weights(name, tmp_path):
    import tensorflow as tf

    def graphs():
        while gc.collect():
            pass
        return weakref.WeakSet(x for x in gc.get_objects() if issubclass(type(x), tf.Graph))

    build_tiny(name, TEXTS, LABELS)
    before, model = graphs(), build_tiny(name, TEXTS, LABELS)
    model.fit(epochs=1, **QUIET)
    with tf.GradientTape():
        assert model.predict(TEXTS).shape == (len(TEXTS), 3)
    if name == "charcnn":  # Its export has a custom gradient.
        model.export(tmp_path / "served")
    del model
    assert not [graph.name for graph in graphs() - before if graph.building_function]
