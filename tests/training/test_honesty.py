"""What a model says of itself comes from rows that it had not learned."""

from pathlib import Path

import keras
import numpy as np
import pytest

import keras_textclf as ktc
from keras_textclf.training.refit import Refit
from tests.samples import tickets

RELEASED = Path(__file__).parents[1] / "released" / "v2_fasttext.keras"


def reviews(rows, seed, labels=("negative", "positive")):
    """Texts of made-up words that give their label away about three times in four."""
    random = np.random.default_rng(seed)
    words = np.array(
        ["".join(w) for w in np.random.default_rng(0).choice([*"bdfgklmnprstaeiou"], (900, 6))]
    )
    odds = np.ones((len(labels), len(words))) / np.arange(20, 20 + len(words))
    for column in range(len(labels)):
        odds[column, column :: len(labels)] *= 1.7
    columns = random.integers(len(labels), size=rows)
    texts = [" ".join(random.choice(words, 14, p=odds[c] / odds[c].sum())) for c in columns]
    return texts, [labels[column] for column in columns]


TEST = reviews(2000, seed=99)


def fitted(texts, labels, **options):
    model = ktc.build_fasttext(texts, labels)
    model.fit(verbose=0, **options)
    return model


def claimed(model):
    return model.history.history["val_accuracy"][model.history.params["kept_epoch"] - 1]


def overconfidence(model, test=TEST):
    result = model.assess(*test)
    return result.confidence.mean() - result.accuracy


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """As it comes back from its file."""
    path = tmp_path_factory.mktemp("honesty") / "earlier.keras"
    fitted(*reviews(2000, seed=0)).save(path)
    return ktc.load_model(path)


def test_retraining_validates_only_on_new_rows(earlier):
    (old, old_labels), (new, new_labels) = reviews(2000, seed=0), reviews(300, seed=1)
    model = ktc.retrain(earlier, old + new, old_labels + new_labels, verbose=0)
    assert claimed(model) == pytest.approx(model.assess(*TEST).accuracy, abs=0.07)
    assert abs(overconfidence(model)) < 0.06
    model.set_threshold("positive", precision=0.9)
    assert model.assess(*TEST).per_label[1].precision > 0.83


def test_retraining_on_a_few_rows_keeps_the_confidence(earlier):
    model = ktc.retrain(earlier, *reviews(20, seed=2), verbose=0)
    before, after = (m.assess(*TEST).confidence.mean() for m in (earlier, model))
    assert after == pytest.approx(before, abs=0.04)


def test_a_file_with_no_record_of_its_rows_claims_nothing(capsys):
    old = ktc.load_model(RELEASED)
    model = ktc.retrain(old, *tickets())
    assert "may have learned these rows already" in capsys.readouterr().out
    assert not [name for name in model.history.history if name.startswith("val_")]
    with pytest.raises(ktc.InputError, match="has not learned"):
        model.set_threshold("b", precision=0.9)
    with pytest.raises(ktc.InputError, match="Give validation data"):
        ktc.retrain(old, *tickets(), monitor="val_accuracy")
    model = ktc.retrain(old, *tickets(), validation_data=tickets(30, seed=5), verbose=0)
    assert claimed(model) > 0.8


def test_a_second_fit_does_not_validate_on_what_the_first_learned():
    model = fitted(*reviews(300, seed=3))
    assert "val_accuracy" not in model.fit(epochs=3, verbose=0).history
    assert overconfidence(model) < 0.1


def test_near_duplicates_stay_on_one_side():
    texts, labels = reviews(200, seed=4)
    copies = [f"Ticket {8 * row + n}: {text}" for row, text in enumerate(texts) for n in range(8)]
    model = fitted(copies, np.repeat(labels, 8))
    assert claimed(model) == pytest.approx(model.assess(*TEST).accuracy, abs=0.1)
    assert overconfidence(model) < 0.1


@pytest.mark.filterwarnings("ignore::keras_textclf.errors.UselessModelWarning")
def test_fifty_rows_give_no_false_confidence():
    gaps = [overconfidence(fitted(*reviews(50, seed))) for seed in range(6)]
    assert max(gaps) < 0.1 and np.mean(gaps) < 0.03


def test_a_refit_that_does_harm_is_undone():
    texts, labels = reviews(1500, seed=5)
    model = fitted(texts, labels, validation_split=0.3)
    refit, before = model.memory.refit, model.predict(TEST[0])
    assert isinstance(refit, Refit)
    refit.batcher.data.targets = 1 - refit.batcher.data.targets
    refit.epochs = 8
    assert not refit()
    np.testing.assert_array_equal(model.predict(TEST[0]), before)


def test_a_checkpoint_is_calibrated(tmp_path):
    checkpoint = keras.callbacks.ModelCheckpoint(
        tmp_path / "best.keras", "val_calibrated_loss", save_best_only=True, mode="min"
    )
    model = fitted(*reviews(400, seed=6), callbacks=[checkpoint])
    saved = ktc.load_model(tmp_path / "best.keras")
    assert saved.temperature == model.temperature != 1
    np.testing.assert_allclose(saved.predict(TEST[0]), model.predict(TEST[0]), atol=1e-6)


def test_a_useless_model_warns_and_a_weak_one_does_not(recwarn):
    texts, labels = reviews(600, seed=7)
    assert fitted(texts, labels).memory.uselessness is None
    assert not [w for w in recwarn if w.category is ktc.UselessModelWarning]
    with pytest.warns(ktc.UselessModelWarning, match="commonest label.*label columns"):
        fitted(texts, np.random.default_rng(0).permutation(labels))
