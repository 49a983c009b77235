"""Several architectures side by side: one split, one table of vectors."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from time import monotonic
from typing import Any

import keras
import numpy as np

from keras_textclf.checks import check_count
from keras_textclf.data.examples import Examples
from keras_textclf.errors import InputError
from keras_textclf.files import PathLike
from keras_textclf.models import get_builder
from keras_textclf.models._options import options_of
from keras_textclf.runtime.cuts import collected_cuts
from keras_textclf.search.leaderboard import Entry, Leaderboard
from keras_textclf.search.trials import FAILURES, Split, Trial, announce
from keras_textclf.transform.shrinking import convert
from keras_textclf.transform.vectors import shared_vectors


@collected_cuts()
def compare(
    texts: Any,
    labels: Any = None,
    *,
    models: str | Sequence[str | tuple[str, Mapping[str, Any]]],
    test: Any = None,
    embeddings: Any = None,
    seeds: int = 1,
    log_dir: PathLike | None = None,
    verbose: int = 1,
) -> Leaderboard:
    """Train each of `models`, a name or a (name, builder options) pair, `seeds` times.

    `test` is a data set or (texts, labels). It is scored after training on all rows, and plays no
    part in the ranking. `embeddings` serve every model that takes them.
    """
    started = monotonic()
    check_count(seeds, "seeds")
    given = [name.strip() for name in models.split(",")] if isinstance(models, str) else models
    listed = [(item, {}) if isinstance(item, str) else item for item in given]
    if not listed:
        raise InputError("models is empty; name at least one.")
    takes_vectors = {name: "embeddings" in options_of(get_builder(name)) for name, _ in listed}
    if test is not None:
        test = Examples(*(test if isinstance(test, tuple) else (test,))).in_memory()
    examples = Examples(texts, labels)
    examples.refuse_measurements()
    split = Split(*examples.in_memory(), seed=0)
    vectors = {}
    if embeddings is not None and any(takes_vectors.values()):
        chunks = Examples(split.texts, split.labels).text_chunks
        vectors["embeddings"] = shared_vectors(embeddings, chunks, seed=0)

    entries = []
    for architecture, own in listed:
        name = " ".join([architecture, *(f"{key}={value}" for key, value in own.items())])
        options = {**(vectors if takes_vectors[architecture] else {}), **own}
        runs = []
        try:
            for seed in range(seeds):
                logs = log_dir and Path(log_dir, name.replace("/", "_"), f"seed_{seed}")
                trial = Trial(name, split)
                runs.append(_run(trial, architecture, {**options, "seed": seed}, test, logs))
                if seed == 0:
                    _measure_file(trial, runs[0])
        except FAILURES as error:
            runs = [Entry(name, note=str(error))]
        entries.append(_mean(runs))
        announce(entries[-1], split.head.metric, verbose)
    return Leaderboard(entries, split.head.metric, monotonic() - started)


def _run(trial: Trial, architecture: str, options: dict[str, Any], test: Any, logs: Any) -> Entry:
    started = monotonic()
    model = trial.split.build(architecture, options)
    trial.train(model, started, callbacks=[keras.callbacks.TensorBoard(logs)] if logs else [])
    entry = trial.entry()
    if test is not None:
        model.refit()
        entry.test_score = getattr(model.assess(*test), trial.split.head.metric)
    return entry


def _measure_file(trial: Trial, entry: Entry) -> None:
    try:
        entry.size, entry.size_is_estimate = convert(trial.models[0], False).size, False
    except FAILURES as error:
        entry.note = str(error)


def _mean(runs: list[Entry]) -> Entry:
    if len(runs) == 1:
        return runs[0]
    names = ["score", "interval", "loss", "seconds", "latency_ms"]
    names += [] if runs[0].test_score is None else ["test_score"]
    values = {name: np.array([getattr(run, name) for run in runs]) for name in names}
    means = {name: array.mean(axis=0).tolist() for name, array in values.items()}
    means["interval"] = tuple(means["interval"])
    deviation = float(values.get("test_score", values["score"]).std(ddof=1))
    return dataclasses.replace(runs[0], seed_deviation=deviation, **means)
