import itertools
import json
import signal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import ops

import keras_textclf as ktc
from keras_textclf.cli.main import run
from keras_textclf.layers.bilm import spell
from keras_textclf.layers.seeds import seeded
from keras_textclf.pretrained.elmo import load_elmo
from keras_textclf.pretraining import checkpoint
from keras_textclf.pretraining.batches import Batches
from keras_textclf.pretraining.language_model import LanguageModel
from keras_textclf.pretraining.passages import PASSAGE_BYTES, Passages, cut
from keras_textclf.pretraining.signals import deferred_signals
from keras_textclf.pretraining.sizes import SIZES, Size, choose_size
from tests.elmo_files import write_tiny_elmo

SMALLEST = Size(16, 32, ((1, 8), (3, 24)), 100, 256, 2e-2, 0, 0)
PHRASES = ["red apples grow", "blue whales swim", "old clocks tick", "北京下雨", "cats chase mice"]
TEXTS = [" ".join(phrases) for phrases in itertools.product(PHRASES, repeat=3)]


@pytest.fixture(autouse=True)
def smallest(monkeypatch):
    monkeypatch.setitem(SIZES, "nano", SMALLEST)


@given(st.lists(st.sampled_from(["word", " ", ". ", "\n", "京", "。", "é" * 90, "😀" * 70])))
def test_passages_are_short_and_lose_only_spaces(parts):
    text = "".join(parts)
    passages = cut(text)
    assert all(0 < len(passage) <= PASSAGE_BYTES + 3 for passage in passages)
    assert "".join("".join(p.decode() for p in passages).split()) == "".join(text.split())


def test_a_passage_ends_with_a_sentence_where_it_can():
    assert {passage[-5:] for passage in cut("It was late, and dark. " * 40)} == {b"dark."}


def test_no_held_out_passage_is_trained_on():
    passages = Passages(TEXTS * 3, limit=1e9)
    held, training = passages.take(passages.held_out), passages.take(passages.training)
    assert held
    assert sorted(held + training) == sorted(TEXTS)


def test_an_endless_stream_is_read_up_to_the_limit():
    passages = Passages((f"text {n:05}" for n in itertools.count()), limit=10_000)
    assert not passages.is_whole
    assert passages.bytes == 10_000


def test_the_size_suits_both_the_time_and_the_text():
    assert choose_size(3600, 30_000_000) == "micro"
    assert choose_size(60, 30_000_000) == choose_size(1e6, 100_000) == "nano"
    assert choose_size(1e6, 10**9) == "small"


def test_the_loss_is_that_of_a_plain_softmax_over_the_saved_bilms_states():
    batches = Batches(Passages([*TEXTS, "red", "\u200b"], limit=1e9), SMALLEST)
    batches.passages.held_out = np.array([0, 3, len(TEXTS), len(TEXTS) + 1])
    (batch,) = batches.held_out()
    with seeded(0):
        model = LanguageModel(SMALLEST, batches.frequencies)
    model.settle(batches.typical_words())
    whole_words = np.pad(batch["words"], [(0, 0), (0, 50)], mode="edge")[:, :50]
    losses = []
    for index, ids in zip(batch["index"].T, batch["ids"].T, strict=True):
        index, ids = index[ids > 0, None], ids[ids > 0]
        if not len(ids):
            continue
        inputs = map(ops.convert_to_tensor, (whole_words, index, np.ones_like(index)))
        for layers, targets in zip(model.bilm.read(*inputs), ([*ids, 0], [0, *ids]), strict=True):
            states = ops.convert_to_numpy(layers[-1])[:, 0]
            logits = states @ model.vectors.numpy().T + model.bias.numpy()
            losses.extend(np.log(np.exp(logits).sum(axis=1)) - logits[range(len(logits)), targets])
    total, count = ops.convert_to_numpy(model(batch))
    assert count == len(losses)
    assert total == pytest.approx(sum(losses), rel=1e-4)


def test_the_saved_bilm_computes_what_the_one_in_training_does():
    batches = Batches(Passages(TEXTS, limit=1e9), SMALLEST)
    batch = next(batches.training(np.random.default_rng(0)))
    with seeded(0):
        model = LanguageModel(SMALLEST, batches.frequencies)
    markers = np.stack([spell([256]), spell([257])])[:, : batch["words"].shape[1]]
    model.settle(np.concatenate([markers, batch["words"]]))
    trained, saved = (ops.convert_to_numpy(model(batch, training=t)) for t in (True, False))
    np.testing.assert_allclose(saved, trained, rtol=1e-5)


def test_a_run_survives_ctrl_c_and_a_crash_and_serves_a_classifier(tmp_path, monkeypatch, capsys):
    source, folder = tmp_path / "texts.txt", tmp_path / "elmo"
    source.write_text("\n".join([*TEXTS, "my password is swordfish"]), encoding="utf-8")
    command = ["pretrain-elmo", str(source), "--out", str(folder), "--epochs", "20"]
    steps, train = itertools.count(1), LanguageModel.train_on_batch

    def train_with_accidents(model, batch):
        step = next(steps)
        if step == 5:
            signal.raise_signal(signal.SIGINT)
        if step == 40:
            raise MemoryError
        train(model, batch)

    monkeypatch.setattr(LanguageModel, "train_on_batch", train_with_accidents)
    assert run(command) == 130
    assert "repeat the command" in capsys.readouterr().err
    assert checkpoint.Progress.read(folder / "checkpoint.npz").steps == 5
    assert load_elmo(folder).units == SMALLEST.units
    with pytest.raises(ktc.InputError, match="unfinished run on other texts"):
        ktc.pretrain_elmo(TEXTS, folder)

    assert run(command) == 1
    crashed = checkpoint.Progress.read(folder / "checkpoint.npz")
    assert 5 < crashed.steps < 40
    for file in folder.iterdir():
        assert b"swordfish" not in file.read_bytes()
        assert b"apples" not in file.read_bytes()

    capsys.readouterr()
    assert run(command) == 0
    lines = capsys.readouterr().err.splitlines()
    scores = [float(line.split("perplexity ")[1].split()[0]) for line in lines if "%" in line]
    assert scores[0] < crashed.perplexities[-1]
    assert {file.name for file in folder.iterdir()} == {"options.json", "weights.hdf5", "words.npz"}
    # Only a phrase's first word is open, among five. A model that saw its target would near 1.
    perplexity = json.loads((folder / "options.json").read_text())["pretraining"]["perplexity"]
    assert crashed.perplexities[0] > 12
    assert 1.4 < perplexity < 3
    labels = [text[0] for text in TEXTS]
    assert ktc.build_elmo(TEXTS, labels, source=folder).predict(TEXTS[:2]).shape == (2, 5)


def test_the_time_budget_ends_a_run(tmp_path, capsys):
    folder = ktc.pretrain_elmo(iter(TEXTS), tmp_path, time_budget=0.01, epochs=10**6, verbose=0)
    assert json.loads((folder / "options.json").read_text())["pretraining"]["tokens"] <= 256
    assert not capsys.readouterr().out


def test_sigterm_reaches_its_handler_only_after_the_block():
    events = []
    before = signal.signal(signal.SIGTERM, lambda *_: events.append("handled"))
    try:
        with deferred_signals() as received:
            signal.raise_signal(signal.SIGTERM)
            events.append(list(received))
    finally:
        signal.signal(signal.SIGTERM, before)
    assert events == [[signal.SIGTERM], "handled"]


def test_a_finished_model_is_not_replaced(tmp_path):
    before = (write_tiny_elmo(tmp_path) / "weights.hdf5").read_bytes()
    with pytest.raises(ktc.InputError, match="already holds"):
        ktc.pretrain_elmo(TEXTS, tmp_path)
    (tmp_path / "checkpoint.npz").write_text("something else")
    with pytest.raises(ktc.InputError, match="no checkpoint of ours"):
        ktc.pretrain_elmo(TEXTS, tmp_path)
    assert (tmp_path / "weights.hdf5").read_bytes() == before


@pytest.mark.parametrize(
    ("texts", "options", "reason"),
    [
        ("texts.txt", {}, "pass it opened"),
        ([], {}, "make 0 different passages"),
        (["the same"] * 100, {}, "make 1 different passages"),
        ([chr(0x4E00 + n) for n in range(50)], {}, "too little"),
        ([*TEXTS * 3, None], {}, r"texts\[375\] is None"),
        (TEXTS, {"time_budget": float("nan")}, "time_budget"),
        (TEXTS, {"size": "huge"}, "one of 'nano'"),
        (TEXTS, {"epochs": 0}, "epochs"),
    ],
)
def test_bad_input_is_refused(tmp_path, texts, options, reason):
    with pytest.raises(ktc.InputError, match=reason):
        ktc.pretrain_elmo(texts, tmp_path, **options)
    assert not list(tmp_path.iterdir())
