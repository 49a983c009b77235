"""The groups of cases. Each measures one model on one set, and yields the rows of a table."""

import json
import sys
import sysconfig
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tools.speed.bench import Bench, Workers
from tools.speed.commands import frameworks_imported, time_command
from tools.speed.data import POOL, Rows
from tools.speed.results import Case, Measure, Row
from tools.speed.settings import OURS, SETS, SIZES, STOCK, STOCK_MODELS, batch_size, peers_of
from tools.speed.workers import SideError

#: Seconds that the slowest side spends on one timed stretch.
_TRAINING, _BATCH_JOB, _ONE_BY_ONE = 1.5, 0.7, 0.3
#: A whole training run that takes more seconds than this, times the scale, is timed once.
_LONG_RUN = 8
#: Compile time is spread over this many epochs, the fewest that early stopping runs.
_EPOCHS = 3
_SERVED_BATCH = 256
_COLD_FIT = """
import json, sys
import keras_textclf as ktc
ktc.build_fasttext(*json.load(sys.stdin)).fit(verbose=0)
"""


def train(bench: Bench, model: str) -> Iterator[Row]:
    yield _steps(bench, model, bench.built(model, [OURS, *peers_of(model)]), "step")


def _steps(bench: Bench, model: str, workers: Workers, work: str) -> Row:
    count = bench.size(workers, "train", bench.data.batches(model, 1), 1, _TRAINING, least=2)
    sides = bench.compare(workers, "train", bench.data.batches(model, count), units=count)
    return Row(work, sides, f"{count} x {batch_size(model)}")


def linear(bench: Bench, model: str) -> Iterator[Row]:
    yield _to_the_end(bench, model, bench.workers([OURS, *peers_of(model)]))


def finish(bench: Bench, model: str) -> Iterator[Row]:
    workers = bench.built(model, [OURS, *peers_of(model)])
    yield _to_the_end(bench, model, workers, repeats=1)


def _to_the_end(bench: Bench, model: str, workers: Workers, **options: int) -> Row:
    for worker in workers.values():
        worker.model = None
        worker.call("release")
    sides = bench.compare(workers, "finish", model, longest=_LONG_RUN * bench.scale, **options)
    for side, measure in sides.items():
        if measure.seconds:
            workers[side].model = model
            measure.accuracy = workers[side].call("accuracy").value
    return Row("raw text to trained model", sides, f"{len(bench.data.train.texts):,}")


def predict(bench: Bench, model: str) -> Iterator[Row]:
    peers = [peer for peer in peers_of(model) if peer != STOCK]
    workers, rows = bench.built(model, [OURS, *peers]), bench.data.train
    least = max(round(4 * batch_size(model) * min(bench.scale, 1)), 8)
    probe = rows.head(least // 4).texts
    texts = rows.head(bench.size(workers, "classify", probe, len(probe), _BATCH_JOB, least)).texts
    for worker in workers.values():
        worker.call("prepare_to_classify", texts)
    sides = bench.compare(workers, "classify", texts, units=len(texts))
    yield Row("text", sides, f"{len(texts):,}")


def single(bench: Bench, model: str) -> Iterator[Row]:
    yield _calls(bench, bench.built(model, [OURS, STOCK]), "predict", 1, "call")


def _calls(bench: Bench, workers: Workers, method: str, size: int, work: str) -> Row:
    """The time of one call of `method` on `size` texts."""

    def requests(count: int) -> list[list[str]]:
        if size == 1:  # Lengths from all through the set, however few texts are timed.
            pool = sorted(bench.data.train.head(max(count, 1000)).texts, key=len)
            return [[pool[(2 * i + 1) * len(pool) // (2 * count)]] for i in range(count)]
        texts = bench.data.train.head(count * size).texts
        return [texts[start : start + size] for start in range(0, len(texts), size)]

    count = bench.size(workers, method, requests(1), 1, _ONE_BY_ONE, least=5 if size == 1 else 1)
    sides = bench.compare(workers, method, requests(count), units=count)
    return Row(work, sides, f"{count} x {size}")


def export(bench: Bench, model: str) -> Iterator[Row]:
    workers = bench.built(model, [OURS, STOCK])
    for worker in workers.values():
        worker.call("open_saved_model")
    yield _calls(bench, workers, "serve", 1, "SavedModel, one text")
    yield _calls(bench, workers, "serve", _SERVED_BATCH, f"SavedModel, {_SERVED_BATCH} texts")
    workers[OURS].call("open_tflite")
    refused = {}
    try:
        workers[STOCK].call("open_tflite")
    except SideError as error:
        refused[STOCK] = Measure(note=f"does not convert ({str(error).partition(':')[0]})")
        workers = {OURS: workers[OURS]}
    row = _calls(bench, workers, "serve_tflite", 1, "TFLite, one text")
    yield replace(row, sides=row.sides | refused)


def backends(bench: Bench, model: str) -> Iterator[Row]:
    first = max(round(POOL * min(bench.scale, 1)), 1)
    rest = max(_EPOCHS * len(bench.data.train.texts) // batch_size(model) - first, 0)
    for backend in "jax", "torch":
        workers = bench.built(model, [OURS, STOCK], backend)
        cold = bench.compare(workers, "first_fit", bench.data.batches(model, first), repeats=1)
        yield Row(f"{backend}, first fit", cold, f"{first} x {batch_size(model)}", judged=False)
        warm = _steps(bench, model, workers, f"{backend}, later step")
        yield replace(warm, judged=False)
        projected = {
            side: replace(steps, seconds=[cold[side].median + rest * s for s in steps.seconds])
            for side, steps in warm.sides.items()
        }
        yield Row(f"{backend}, {_EPOCHS} epochs projected from those two", projected)


def growth(bench: Bench, model: str) -> Iterator[Row]:
    count = batch_size(model) * max(round(4 * bench.scale), 1)
    base, many = bench.data.train.head(count), bench.data.train.head(10 * count)
    long = Rows([" ".join(many.texts[i::count]) for i in range(count)], base.labels)
    samples = {"base": base, "ten times the rows": many, "ten times the length": long}
    worker = bench.workers([OURS])[OURS]
    worker.model = None
    worker.call("build", model, 10 * bench.data.shape.tokens)
    texts = {name: rows.texts for name, rows in samples.items()}
    for method, inputs in ("train", samples), ("classify", texts):
        calls = {name: partial(worker.call, method, given) for name, given in inputs.items()}
        calls["base"]()
        yield Row(method, bench.alternate(calls), f"{count:,}")


def chores(bench: Bench, model: str) -> Iterator[Row]:
    ours = bench.built(model, [OURS])

    def chore(work: str, method: str, *arguments: object, **options: int) -> Row:
        return Row(work, bench.compare(ours, method, *arguments, **options))

    yield chore("read the training file", "read")
    yield chore("build, vocabulary included", "make", model, repeats=1)
    if bench.data.folder.name != "mr":
        return
    for path in sorted(bench.data.folder.with_name("vectors").glob("*")):
        yield chore(f"build with {path.name}", "make_with_vectors", model, path, repeats=1)
    yield chore("save", "save")
    yield chore("load", "load")
    yield chore("export a SavedModel", "export", "saved_model", repeats=1)
    yield chore("export to TFLite", "export", "model.tflite", repeats=1)
    cold = [sys.executable, "-c", _COLD_FIT], json.dumps(bench.data.train.head(300))
    sides = bench.alternate({OURS: partial(time_command, *cold)}, repeats=1)
    yield Row("fastText on 300 rows, from a cold start", sides)
    yield _command(bench, "`textclf --help`", "--help")
    lite = bench.scratch / "model.tflite"
    yield _command(bench, "`textclf predict x.tflite`, one line", "predict", lite, "-")


def _command(bench: Bench, work: str, *arguments: str | Path) -> Row:
    command = [Path(sysconfig.get_path("scripts"), "textclf"), *arguments]
    line = bench.data.train.texts[0] + "\n"
    sides = bench.alternate({OURS: partial(time_command, command, line)})
    if sides[OURS].seconds:
        imported = " and ".join(frameworks_imported(command, line))
        sides[OURS].note = f"imports {imported or 'neither Keras nor TensorFlow'}"
    return Row(work, sides)


class Group(NamedTuple):
    title: str
    run: Callable[[Bench, str], Iterator[Row]]
    models: Collection[str]
    sets: Collection[str] = tuple(SETS)
    #: Whether a case is in the short run.
    usual: Callable[[Case], bool] = lambda case: True


def _is_cnn_or_short_lstm(case: Case) -> bool:
    return case.model == "textcnn" or (case.model, case.set) == ("bilstm", "mr")


_NEURAL = [model for model in SIZES if model != "fasttext"]
GROUPS = {
    "train": Group("Training", train, _NEURAL),
    "linear": Group("fastText, from raw text", linear, ["fasttext"]),
    "predict": Group("Batch prediction", predict, SIZES),
    "single": Group("`predict` on one text", single, STOCK_MODELS),
    "export": Group("Exports", export, STOCK_MODELS, usual=_is_cnn_or_short_lstm),
    "backends": Group("Other backends", backends, STOCK_MODELS, ["mr"], _is_cnn_or_short_lstm),
    "chores": Group("Around training", chores, ["textcnn"]),
    "growth": Group("Ten times the input", growth, ["textcnn", "bilstm", "fasttext"], ["mr"]),
    "finish": Group("Trained to the end", finish, _NEURAL, ["mr"], lambda case: False),
}


def all_cases() -> list[Case]:
    """In the order that lets a model's later cases reuse what its first one built."""
    return [
        Case(name, model, set_name)
        for set_name in SETS
        for model in SIZES
        for name, group in GROUPS.items()
        if model in group.models and set_name in group.sets
        if model != "bert" or set_name == "mr"
    ]
