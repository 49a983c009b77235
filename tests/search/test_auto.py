import json
import time
from types import SimpleNamespace

import numpy as np
import pytest

import keras_textclf as ktc
from keras_textclf.core.recipe import Recipe
from keras_textclf.data.corpus import Corpus
from keras_textclf.evaluation.held_out import HeldOut
from keras_textclf.search import auto, making, pacing, racing, trials
from keras_textclf.search.blending import Blend, smallest_of_best
from keras_textclf.search.candidates import CANDIDATES, Candidate, pile_first
from keras_textclf.search.pile import Pile
from keras_textclf.search.room import Room
from keras_textclf.search.trials import Split, Trial
from keras_textclf.training import forecast
from keras_textclf.training.supervisor import Supervisor
from tests.checkpoints import random_model, save
from tests.samples import TINY_BERT, scratch, tickets


def only(monkeypatch, *candidates, folds=1):
    monkeypatch.setattr(auto, "CANDIDATES", candidates)
    monkeypatch.setattr(auto, "_FOLDS", folds)


def test_a_tiny_budget_on_many_rows_still_gives_a_model():
    texts, labels = tickets(6000)
    model, board = ktc.auto_train(texts, labels, time_budget=0.001, verbose=0)
    assert board.chosen == model.description.architecture == "fasttext"
    assert model.history.epoch == [0]
    assert "2,000 of the 6,000 rows" in str(board)
    assert {entry.note for entry in board.entries[1:]} == {pacing.NO_TIME}
    assert not any("bert" in entry.name or "vectors" in entry.name for entry in board.entries)


def two_kinds_of_cue(rows):
    """In half of the texts, word order gives the label; in the rest, the stem of a new word."""
    random = np.random.default_rng(0)
    words = ["".join(word) for word in random.choice([*"bdgklmnprstaeiou"], (2 * rows, 7))]
    cues = [("dog bites", "bites dog"), ("good{}", "poor{}")]
    texts = [f"{words[-n]} {cues[n // 2 % 2][n % 2].format(words[n])}" for n in range(rows)]
    return texts, [n % 2 for n in range(rows)]


def test_small_data_is_cross_validated_and_an_ensemble_fits_max_size(monkeypatch, tmp_path):
    order = Candidate("order", "fasttext", {"stems": ()})
    stems = Candidate("stems", "fasttext", {"ngrams": 1})
    huge = Candidate("huge", "textcnn", {"filters": 2000})
    only(monkeypatch, order, stems, huge, folds=2)
    texts, labels = two_kinds_of_cue(400)
    rows = [{"message": text, "label": label} for text, label in zip(texts, labels, strict=True)]
    model, board = ktc.auto_train(rows, time_budget=3600, max_size="400KB", verbose=0)
    entries = {entry.name: entry for entry in board.entries}
    assert board.chosen == model.description.architecture == "ensemble"
    assert "over max_size" in entries["huge"].note
    assert entries["ensemble"].rows == len(rows)
    assert (
        entries["ensemble"].score > 0.95 > 0.85 > max(entries[n].score for n in ("order", "stems"))
    )
    assert model.text_columns == ["message"]
    assert model.export(tmp_path / "m.tflite", quantize=True).stat().st_size <= 400_000
    assert json.loads(json.dumps(board.to_dict()))["quantize"]


@pytest.mark.parametrize("budget", [15, 30])
def test_the_search_keeps_to_its_time(monkeypatch, budget):
    """On a clock that only training steps and predictions advance."""
    clock = SimpleNamespace(now=0.0)

    def taking(seconds, function):
        def timed(*arguments, **options):
            clock.now += seconds
            return function(*arguments, **options)

        return timed

    for module in auto, forecast, pacing, racing, trials:
        monkeypatch.setattr(module, "monotonic", lambda: clock.now)
    monkeypatch.setattr(
        Supervisor, "on_train_batch_end", taking(0.05, Supervisor.on_train_batch_end)
    )
    monkeypatch.setattr(Corpus, "map", taking(0.001, Corpus.map))
    only(monkeypatch, *(Candidate(str(n), "fasttext", {"ngrams": n}) for n in range(1, 9)))
    _, board = ktc.auto_train(*two_kinds_of_cue(2400), time_budget=budget, verbose=0)
    assert budget / 2 < clock.now == board.seconds <= budget
    assert any("lack of time" in entry.note for entry in board.entries)


def test_multi_label_data_is_ranked_by_macro_f1(monkeypatch):
    only(monkeypatch, CANDIDATES[0])
    texts, labels = tickets(150)
    lists = [
        [label, *["urgent"] * ("!" in text)] for text, label in zip(texts, labels, strict=True)
    ]
    model, board = ktc.auto_train(texts, lists, time_budget=3600, verbose=0)
    assert (board.metric, board.note) == ("macro_f1", "")
    assert "10" in model.classify(["refund money paid"])[0]


def guesser(split, size, noise, seed):
    targets = split.head.encode(split.labels)[split.folds[0]]
    logits = 2 * np.eye(3)[targets] + np.random.default_rng(seed).normal(
        0, noise, (len(targets), 3)
    )
    return Trial(
        str(seed),
        split,
        folds=[HeldOut(split.head, logits, targets, np.ones(len(targets)))],
        size=size,
    )


def test_a_near_tie_goes_to_the_smaller_model_and_a_clear_lead_does_not():
    split = Split([f"text {row}" for row in range(3000)], [0, 1, 2] * 1000, seed=0)
    best, twin, poor = guesser(split, 30, 1, 0), guesser(split, 20, 1, 0), guesser(split, 10, 4, 1)
    rows = best.held_out.errors.argsort()
    twin.folds[0].logits[[*rows[:4], rows[-1]]] = 0  # Four answers are worse, one is better.
    assert twin.held_out.errors.mean() > best.held_out.errors.mean()
    assert smallest_of_best([best, twin, poor]) is twin
    blend = Blend.of([best, other := guesser(split, 30, 1, 2), guesser(split, 5, 30, 3)])
    assert set(blend.shares) == {best, other}
    assert smallest_of_best([best, other, blend]) is blend


def test_an_ensemble_pruned_to_its_members_size_must_be_clearly_better_than_them():
    split = Split([f"text {row}" for row in range(3000)], [0, 1, 2] * 1000, seed=0)
    member, poor = guesser(split, 30, 1, 0), guesser(split, 30, 4, 1)
    blend = Blend("ensemble", split, folds=member.folds, size=29, shares={member: 0.9, poor: 0.1})
    assert smallest_of_best([member, poor, blend]) is member


def test_a_hopeless_model_is_dropped_and_an_improving_one_is_not(bag):
    for losses, dropped in ([1.0, 0.99], True), ([1.0, 0.8], False):
        pace = pacing.Pace(deadline=np.inf, best_loss=0.3)
        pace.set_model(bag)
        pace.steps = 1000
        for epoch, loss in enumerate(losses):
            pace.on_epoch_end(epoch, {"val_calibrated_loss": loss})
        assert ("dropped" in pace.reason) == dropped


@pytest.fixture
def slow_encoder(monkeypatch):
    """Classifying a text takes 10 ms, and training on it three times as long."""
    monkeypatch.setattr(pacing, "seconds_per_text", lambda *_: 0.01)
    for module in forecast, pacing:
        monkeypatch.setattr(module, "training_cost", lambda _: 3.0)
    return ktc.build_bert(*tickets(), preset=twelve_layers())


def twelve_layers():
    return save(scratch() / "twelve_layers", *random_model("bert", num_hidden_layers=12))


def test_fine_tuning_is_shortened_to_the_time_left_and_not_skipped(slow_encoder):
    split = Split(*tickets(9000), seed=0)
    plan = pacing.Pace(time.monotonic() + 200).plan(slow_encoder, split, 0)
    assert 4500 < plan["epochs"] * plan["steps_per_epoch"] * plan["batch_size"] < 6500
    with pytest.raises(ktc.InputError, match=pacing.NO_TIME):
        pacing.Pace(time.monotonic() + 50).plan(slow_encoder, split, 0)


def test_spare_time_buys_fine_tuning_a_third_epoch(slow_encoder):
    split = Split(*tickets(9000), seed=0)
    plans = [pacing.Pace(time.monotonic() + s).plan(slow_encoder, split, 0) for s in (600, 900)]
    assert plans == [{}, {"epochs": 3}]


def test_the_deepest_encoder_that_fits_the_time_is_chosen(slow_encoder):
    split = Split(*tickets(9000), seed=0)
    depths = [pacing.Pace(time.monotonic() + s).depth(slow_encoder, split) for s in (600, 400, 110)]
    assert depths == [{}, {"layers": 12, "frozen_layers": 6}, {"layers": 4, "frozen_layers": 2}]


@pytest.fixture
def tiny_encoder(monkeypatch):
    monkeypatch.setattr(making, "choose_preset", lambda _: TINY_BERT)


def named(*names):
    return [candidate for candidate in CANDIDATES if candidate.name in names]


@pytest.mark.parametrize(
    ("size", "fits", "cannot"),
    [
        (1_200_000, "bert, shrunk", "textcnn, distilled"),
        (350_000, "textcnn, distilled", "bert, shrunk"),
    ],
)
def test_an_encoder_that_is_too_large_is_shrunk_or_teaches(
    size, fits, cannot, monkeypatch, tiny_encoder, tmp_path
):
    only(monkeypatch, *named("bert", "bert, shrunk", "textcnn, distilled", "textcnn"))
    model, board = ktc.auto_train(*tickets(300), pretrained=True, max_size=size, time_budget=3600)
    entries = {entry.name: entry for entry in board.entries}
    assert board.chosen == fits
    assert entries["bert"].note == "over max_size"
    assert entries[cannot].score is entries["textcnn"].score is None
    path = model.export(tmp_path / "m.tflite", quantize=True)
    assert path.stat().st_size <= size
    assert ktc.load_export(path).assess(*tickets(60, seed=1)).accuracy > 0.9


def test_a_frozen_encoder_reads_the_pile_once(monkeypatch, tiny_encoder):
    read, features = [], Corpus.features
    monkeypatch.setattr(
        Corpus, "features", lambda *a: read.append(len(a[0].lengths)) or features(*a)
    )
    only(monkeypatch, *named("bert, frozen", "bert, frozen, self-trained"), folds=2)
    few, pile = tickets(30), tickets(300, seed=1)[0]
    model, board = ktc.auto_train(
        *few, unlabeled=pile, pretrained=True, time_budget=3600, verbose=0
    )
    assert all(entry.rows == 30 for entry in board.entries)
    assert sum(rows > 30 for rows in read) == 1
    assert model.memory.features is None


def test_a_pile_changes_no_other_candidate(monkeypatch):
    only(monkeypatch, *named("fasttext", "fasttext, self-trained", "textcnn"))
    losses = []
    for pile in None, tickets(300, seed=1)[0]:
        _, board = ktc.auto_train(*tickets(60), unlabeled=pile, time_budget=3600, verbose=0)
        losses.append({entry.name: entry.loss for entry in board.entries})
    assert losses[1]["fasttext, self-trained"] is not None
    for name in "fasttext", "textcnn":
        assert losses[0][name] == pytest.approx(losses[1][name])


def test_a_pile_takes_no_time_from_rows_that_are_too_few_to_judge_its_student(monkeypatch):
    only(monkeypatch, *named("fasttext", "fasttext, self-trained"))
    _, board = ktc.auto_train(*tickets(21), unlabeled=tickets(300, seed=1)[0], verbose=0)
    assert [entry.name for entry in board.entries] == ["fasttext"]
    assert "30 labelled rows" in str(board)


def test_a_pile_keeps_most_of_its_own_shares_of_the_labels():
    texts, labels = tickets(600, seed=1)
    skewed = [
        (text, label)
        for row, (text, label) in enumerate(zip(texts, labels, strict=True))
        if label == "b" or row % 8 == 0
    ]
    split = Split(*tickets(30), seed=0)
    pile, truth = Pile([text for text, _ in skewed], split), dict(skewed)
    right = np.array([split.head.names.index(truth[text]) for text in pile.texts])
    teacher = SimpleNamespace(predict=lambda _: 0.1 + 0.7 * np.eye(3)[right])
    targets = np.array(pile.lessons(teacher).examples.in_memory()[1])[len(split.texts) :]
    assert np.mean(targets.argmax(axis=1) == right) > 0.95


def raced(split, noises):
    """A search of candidates with these names, each of whose guesses have this much noise."""
    maker = making.Maker(named(*noises), split, Pile([], split), Room(None))
    search = auto.Search(maker, time.monotonic() + 500, 0)
    for seed, trial in enumerate(search.trials):
        trial.folds = guesser(split, 1, noises[trial.name], seed).folds
    search.running = list(search.trials)
    return search


@pytest.mark.parametrize(("noise", "skipped"), [(3, True), (0.7, False)])
def test_what_learns_from_scratch_is_skipped_far_behind_an_encoder(noise, skipped):
    search = raced(Split(*tickets(3000), seed=0), {"fasttext": noise, "bert, frozen": 0.5})
    rivals = trials.ranked(search.running)
    verdicts = [search._is_outclassed(one, rivals) for one in named("bert", "textcnn")]
    assert verdicts == [False, skipped]


@pytest.mark.parametrize(
    ("held", "noise", "kept"), [(30, 1.4, False), (30, 0.1, True), (27, 0.1, False)]
)
def test_on_few_rows_a_student_must_clearly_beat_its_teacher(held, noise, kept):
    split = Split(*tickets(10 * held), seed=0)
    search = raced(split, {"fasttext": 1.5, "fasttext, self-trained": noise})
    teacher, student = search.trials
    search.maker.teachers[student] = teacher
    assert (search.choose() is not teacher) == kept


def test_time_is_set_aside_for_making_the_favourite_anew_on_all_rows():
    search = raced(Split(*tickets(300), seed=0, count=5), {"fasttext": 1})
    (trial,) = search.trials
    trial.models = [SimpleNamespace(recipe=Recipe())]
    search._seconds[trial], search._refit_seconds[trial] = 12, 0
    before = search._spare()
    search._plan_remake(trial, startup=2)
    assert before - search._spare() == pytest.approx(2 + 6 * 10, abs=1)


def test_a_refit_that_does_not_fit_the_time_is_shortened():
    split, shares = Split(*tickets(), seed=0), []
    model = SimpleNamespace(memory=SimpleNamespace(refit=shares.append))
    slow, quick = (Trial(name, split, [model]) for name in ("slow", "quick"))
    search = auto.Search(
        making.Maker([], split, Pile([], split), Room(None)), time.monotonic() + 500, 0
    )
    search._refit_seconds = {slow: 1000, quick: 1}
    assert not search.refit(Blend("both", split, shares={slow: 0.7, quick: 0.3}))
    assert shares == [1, pytest.approx(0.5, abs=0.02)]


@pytest.mark.parametrize("option", [{"time_budget": 0}, {"max_size": "big"}, {"seed": -1}])
def test_bad_options_are_named(option):
    with pytest.raises(ktc.InputError, match=next(iter(option))):
        ktc.auto_train(*tickets(), **option)


def test_unlabelled_texts_teach_the_words_that_the_labelled_ones_lack(monkeypatch):
    random = np.random.default_rng(0)
    topics = np.array(["".join(w) for w in random.choice([*"bdgklmnprstaeiou"], (900, 7))])

    def rows(count):
        labels = np.arange(count) % 3
        return [" ".join(random.choice(topics[label::3], 6)) for label in labels], labels.tolist()

    only(monkeypatch, CANDIDATES[0], CANDIDATES[3], folds=2)
    few, test = rows(60), rows(300)
    alone, _ = ktc.auto_train(*few, time_budget=3600, verbose=0)
    taught, _ = ktc.auto_train(*few, unlabeled=rows(1500)[0], time_budget=3600, verbose=0)
    assert taught.assess(*test).accuracy > alone.assess(*test).accuracy + 0.05


def test_under_a_size_limit_a_student_of_the_pile_comes_between_its_teacher_and_fine_tuning():
    names = [candidate.name for candidate in pile_first(CANDIDATES)]
    at = names.index("textcnn + vectors, self-trained")
    assert (names[at - 1], names[at + 1]) == ("bert, frozen, self-trained", "bert")
    assert sorted(names) == sorted(candidate.name for candidate in CANDIDATES)
