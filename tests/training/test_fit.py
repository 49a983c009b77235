import dataclasses

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keras_textclf as ktc
from keras_textclf.errors import InputError, TrainingError
from keras_textclf.training import labeled
from tests.samples import build_tiny, tickets

TEXTS, LABELS = tickets(90)
NEW_TEXTS, NEW_LABELS = tickets(60, seed=1)


def accuracy(model, texts=NEW_TEXTS, labels=NEW_LABELS):
    return model.assess(texts, labels).accuracy


class Interrupt(keras.callbacks.Callback):
    def __init__(self, epoch, error):
        self.epoch, self.error = epoch, error

    def on_epoch_begin(self, epoch, logs=None):
        if epoch == self.epoch:
            raise self.error


@pytest.mark.parametrize("build", [ktc.build_fasttext, ktc.build_textcnn])
def test_defaults_learn_from_thirty_sorted_rows(build, capsys):
    model = build(*tickets(30))
    history = model.fit()
    assert accuracy(model) > 0.9
    assert {"loss", "accuracy", "val_loss", "val_accuracy"} <= set(history.history)
    shown = capsys.readouterr().out
    assert "val_calibrated_loss" in shown and "0.0% of the texts are cut" in shown


@pytest.mark.parametrize("build", [ktc.build_fasttext, ktc.build_textcnn])
def test_a_rare_label_is_learned(build):
    random = np.random.default_rng(0)

    def texts(count, *cue):
        noise = random.integers(300, size=(count, 8))
        return [" ".join([*cue, *(f"w{n}" for n in row)]) for row in noise]

    model = build(texts(990) + texts(10, "fraud"), [False] * 990 + [True] * 10)
    model.fit(verbose=0)
    assert np.mean(model.classify(texts(50, "fraud"))) >= 0.9
    assert np.mean(model.classify(texts(200))) < 0.02


def test_the_best_epoch_is_kept_by_the_chosen_metric():
    model = build_tiny("textcnn", TEXTS, LABELS, learning_rate=0.02)
    misleading = NEW_TEXTS, NEW_LABELS[::-1]
    history = model.fit(validation_data=misleading, monitor="val_loss", verbose=0)
    losses = history.history["val_loss"]
    assert history.params["kept_epoch"] == np.argmin(losses) + 1 < len(losses) < 40
    model.calibration.temperature.assign(1.0)
    assert model.evaluate(*misleading, verbose=0)[0] == pytest.approx(min(losses), rel=1e-4)


def test_keras_callbacks_work(tmp_path):
    model = build_tiny("textcnn", TEXTS, LABELS)
    stop = keras.callbacks.EarlyStopping("val_accuracy", patience=3, min_delta=2)
    callbacks = [
        stop,
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
        keras.callbacks.TensorBoard(tmp_path / "logs"),
        keras.callbacks.LearningRateScheduler(lambda epoch: 0.01 / (epoch + 1)),
    ]
    history = model.fit(callbacks=callbacks, verbose=0)
    assert len(history.epoch) == stop.stopped_epoch + 1 == 4
    assert history.history["learning_rate"][-1] == pytest.approx(0.0025)
    np.testing.assert_allclose(
        ktc.load_model(tmp_path / "best.keras").predict(TEXTS).argmax(1),
        model.predict(TEXTS).argmax(1),
    )
    (events,) = (tmp_path / "logs" / "validation").iterdir()
    assert b"epoch_loss" in events.read_bytes() and b"epoch_accuracy" in events.read_bytes()


@pytest.mark.parametrize(
    "weights", [{"class_weight": {"b": 9}}, {"sample_weight": [1] * 60 + [9] * 20}]
)
def test_weights_decide_a_conflict(weights):
    texts, labels = ["same"] * 80, ["a"] * 60 + ["b"] * 20
    model = ktc.build_fasttext(texts, labels)
    model.fit(epochs=20, verbose=0, **weights)
    assert model.predict(["same"])[0, 1] == pytest.approx(0.75, abs=0.05)


def test_unseen_labels_are_errors_and_are_named(capsys):
    model = ktc.build_fasttext(TEXTS, LABELS, max_length=3)
    model.fit(verbose=0)
    with pytest.warns(UserWarning, match="'new'"):
        results = model.evaluate(["refund", "refund refund money paid"], ["10", "new"])
    assert results[1] == 0.5
    assert "50.0% of the texts cut" in capsys.readouterr().out
    with pytest.raises(InputError, match=r"labels\[1\] is 'new'"):
        model.fit(["a", "b"], ["10", "new"])


def test_every_form_of_the_data_gives_the_same_model(monkeypatch):
    monkeypatch.setattr(labeled, "_STREAM_MEMORY", 10)
    shuffled = np.random.default_rng(0).permutation(len(TEXTS))
    forms = [
        (TEXTS, LABELS),
        (pd.Series(TEXTS, index=shuffled), pd.Series(LABELS, dtype="category")),
        ([text.split() for text in TEXTS], np.array(LABELS)),
        (np.array(TEXTS), np.eye(3)[np.unique(LABELS, return_inverse=True)[1]]),
        (list(zip(TEXTS, LABELS, strict=True)),),
        (tf.data.Dataset.from_tensor_slices((TEXTS, LABELS)),),
        (tf.data.Dataset.from_tensor_slices((TEXTS, LABELS)).batch(7),),
    ]
    results = []
    for form in forms:
        model = ktc.build_fasttext(*form)
        model.fit(*form, epochs=2, verbose=0)
        results.append(model.predict(NEW_TEXTS))
    np.testing.assert_allclose(results[1:], [results[0]] * 6, atol=1e-6)


def test_multi_label_gets_thresholds_and_fit_resets_them():
    texts = [f"{a} {b}" for a, b in zip(TEXTS, TEXTS[45:] + TEXTS[:45], strict=True)] + TEXTS
    labels = [sorted({a, b}) for a, b in zip(LABELS, LABELS[45:] + LABELS[:45], strict=True)]
    labels += [[label] for label in LABELS]
    model = ktc.build_fasttext(texts, labels)
    model.fit(verbose=0)
    assert accuracy(model, texts, labels) > 0.9 and model.temperature != 1
    model.set_threshold("b", 1.0)
    assert model.classify(["password login"]) == [[]]
    model.fit(epochs=1, validation_split=0, verbose=0)
    assert model.thresholds.tolist() == [0.5] * 3 and model.temperature == 1


def test_a_threshold_can_be_set_by_precision():
    model = ktc.build_fasttext(TEXTS, LABELS)
    model.fit(verbose=0)
    texts, labels = ["refund money paid", "refund late", "late"], ["10", "2", "2"]
    model.set_threshold("10", precision=1.0, texts=texts, labels=labels)
    assert model.classify(texts) == labels


def test_integer_ids_train_wherever_their_padding_is():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=80)
    ids = np.pad(random.integers(1, 5, size=(80, 3)) + 4 * labels[:, None], [(0, 0), (2, 0)])
    model = ktc.build_textcnn(vocab_size=9, num_classes=2, filters=8)
    model.fit(ids, labels, verbose=0)
    assert model.classify(ids) == model.classify(ids[:, 2:].tolist()) == labels.tolist()
    with pytest.raises(InputError, match="outside 0 to vocab_size"):
        model.predict([[9]])


def test_the_encoder_can_be_part_of_a_bigger_model():
    model = build_tiny("textcnn", TEXTS, LABELS)
    words, extra = keras.Input((None,), dtype="int32"), keras.Input((1,))
    vector = keras.layers.Concatenate()([model.encoder({"words": words}), extra])
    bigger = keras.Model([words, extra], keras.layers.Dense(1)(vector))
    bigger.compile("adam", "mse")
    before = model.predict(TEXTS)
    bigger.fit([model.tokenize(TEXTS)["words"], np.ones((90, 1))], np.ones(90), verbose=0)
    assert not np.allclose(model.predict(TEXTS), before)


@pytest.mark.parametrize("split", [None, 0.2])
def test_a_backup_resumes_to_the_same_model(split, tmp_path):
    whole, broken, resumed = (build_tiny("textcnn", TEXTS, LABELS) for _ in range(3))
    options = {"epochs": 4, "monitor": "val_loss", "verbose": 0, "backup": tmp_path / "backup"}
    options["validation_split"] = split
    whole.fit(**options)
    with pytest.raises(SystemExit):
        broken.fit(callbacks=[Interrupt(2, SystemExit)], **options)
    with pytest.raises(InputError, match="other data"):
        resumed.fit(TEXTS[1:], LABELS[1:], **options)
    backup = options["backup"].read_bytes()
    for model in resumed, broken:
        options["backup"].write_bytes(backup)
        assert model.fit(**options).epoch == [2, 3]
        np.testing.assert_allclose(model.predict(TEXTS), whole.predict(TEXTS), atol=1e-5)
    assert not list(tmp_path.iterdir())


def test_an_interrupt_leaves_the_best_weights():
    model = build_tiny("textcnn", TEXTS, LABELS, learning_rate=0.02)
    with pytest.raises(KeyboardInterrupt):
        model.fit(callbacks=[Interrupt(4, KeyboardInterrupt)], verbose=0)
    assert accuracy(model) > 0.9


def test_a_nan_loss_stops_training_and_is_not_saved(tmp_path):
    model = build_tiny("textcnn", TEXTS, LABELS)
    model.description.recipe = dataclasses.replace(
        model.recipe, learning_rate=1e30, table_rate=1e30
    )
    model.compile()
    with pytest.raises(TrainingError, match="loss became"):
        model.fit(verbose=0)
    with pytest.raises(TrainingError):
        model.save(tmp_path / "model.keras")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("texts", "labels", "options", "message"),
    [
        (["a", "b"], ["x"], {}, "texts has 2 rows and labels has 1"),
        (["a", None], ["x", "y"], {}, r"texts\[1\] is None"),
        (pd.Series(["a", np.nan]), ["x", "y"], {}, r"texts\[1\] is nan"),
        (["a", "b"], [1, np.nan], {}, r"labels\[1\] is nan"),
        (["a", "b"], ["x", "x"], {}, "at least two labels"),
        (["a", "b"], [1, "1"], {}, "both 1 and '1'"),
        ("ab", ["x", "y"], {}, "texts must be a list"),
        ([], [], {}, "texts is empty"),
        (iter([("a", "x")]), None, {}, "only once"),
        (["ab", "cd"], None, {}, "labels is missing"),
        ([[1, 2], [3]], [0, 1], {}, "vocab_size="),
        (["a", "b"], [0, 1], {"dropout": 1}, "dropout is 1"),
        (["a", "b"], [0, 1], {"learning_rate": 0}, "learning_rate is 0"),
        (["a", "b"], [0, 1], {"filters": 0}, "filters is 0"),
        (["a", "b"], [0, 1], {"kernel_sizes": "3"}, "kernel_sizes is '3'"),
        (["a", "b"], [0, 1], {"embeddings_mode": "static"}, "needs embeddings="),
    ],
)
def test_bad_input_names_the_argument_and_the_row(texts, labels, options, message):
    with pytest.raises(InputError, match=message):
        ktc.build_textcnn(texts, labels, **options)


def test_tokenized_arrays_can_stand_in_for_texts():
    model = build_tiny("fasttext", TEXTS, LABELS)
    model.fit(model.tokenize(TEXTS), LABELS, epochs=3, verbose=0)
    arrays = model.tokenize(NEW_TEXTS)
    assert accuracy(model) > 0.9
    np.testing.assert_allclose(model.predict(arrays), model.predict(NEW_TEXTS), atol=1e-6)
    assert model.evaluate(arrays, NEW_LABELS) == pytest.approx(
        model.evaluate(NEW_TEXTS, NEW_LABELS)
    )


@pytest.mark.parametrize(
    ("metric", "best"), [("mae", np.argmin), ("categorical_accuracy", np.argmax)]
)
def test_the_direction_of_a_monitor_is_not_guessed_from_its_name(metric, best):
    model = build_tiny("textcnn", TEXTS, LABELS)
    named = keras.metrics.MeanMetricWrapper(keras.metrics.categorical_accuracy, name="my_error")
    model.compile(metrics=[metric if metric == "mae" else named])
    monitor = "val_mae" if metric == "mae" else "val_my_error"
    history = model.fit(epochs=5, monitor=monitor, validation_split=0.3, verbose=0)
    values = history.history[monitor]
    assert values[history.params["kept_epoch"] - 1] == values[best(values)] != values[0]


def test_batch_size_caps_the_batches_of_arrays_too(monkeypatch):
    model, sizes = build_tiny("fasttext", TEXTS, LABELS), []
    runner = model.runner()

    def counting(arrays):
        sizes.append(len(arrays["ngrams"]))
        return runner.function(arrays)

    monkeypatch.setattr(model, "runner", lambda: runner._replace(function=counting))
    assert len(model.predict(model.tokenize(TEXTS), batch_size=16)) == sum(sizes) == len(TEXTS)
    assert max(sizes) == 16


def test_predict_says_how_many_texts_were_cut():
    model = build_tiny("textcnn", TEXTS, LABELS, max_length=2)
    with pytest.warns(ktc.CutWarning, match="1 of 2 texts were cut at max_length=2"):
        model.predict(["late", "my parcel is late"])


def test_the_default_embeddings_mode_adds_no_input_to_fasttext():
    assert list(ktc.build_fasttext(TEXTS, LABELS, embeddings_mode="tuned").input) == ["ngrams"]


def test_a_frame_of_flags_is_read_by_its_names():
    flags = pd.DataFrame({name: [int(x == name) for x in LABELS] for name in ("b", "2", "10")})
    model = ktc.build_fasttext(TEXTS, flags)
    model.fit(verbose=0)
    assert model.assess(TEXTS, flags).accuracy == 1
    estimator = ktc.SklearnClassifier().fit(TEXTS, flags)
    assert (estimator.predict(TEXTS) == flags.to_numpy()).all()


def test_rare_labels_among_many_are_learned_in_a_multi_label_set():
    random = np.random.default_rng(0)
    words = ["".join(word) for word in random.choice([*"bdgklmnprstaeiou"], (540, 6))]
    shares = 1 / np.arange(1, 41) ** 1.5

    def rows(count):
        labels = [random.choice(40, 2, False, shares / shares.sum()).tolist() for _ in range(count)]
        texts = [[words[x] for x in row] + list(random.choice(words[40:], 8)) for row in labels]
        return texts, labels

    model = ktc.build_fasttext(*rows(1200))
    model.fit(verbose=0)
    assert model.assess(*rows(1000)).macro_f1 > 0.85
