"""The best model that can be found for some data in a given time."""

import warnings
from time import monotonic
from typing import Any

import numpy as np

from keras_textclf.checks import check_count, check_seconds
from keras_textclf.classifier import TextClassifier
from keras_textclf.data.examples import Examples, as_texts
from keras_textclf.errors import UselessModelWarning
from keras_textclf.runtime.cuts import collected_cuts
from keras_textclf.search.blending import Blend
from keras_textclf.search.candidates import CANDIDATES, pile_first
from keras_textclf.search.leaderboard import Leaderboard
from keras_textclf.search.making import Maker
from keras_textclf.search.pile import LEAST_TEXTS, Pile
from keras_textclf.search.racing import TOO_FEW_ROWS, Search
from keras_textclf.search.room import Room
from keras_textclf.search.trials import Split, sample_of
from keras_textclf.text.ngrams import NgramFeaturizer
from keras_textclf.training.memory import HeldRows
from keras_textclf.training.verdict import uselessness
from keras_textclf.transform.shrinking import fit_into
from keras_textclf.transform.sizes import parse_size

#: Data sets with fewer rows are cross-validated, and a sample is never smaller.
_SMALL, _FOLDS = 2000, 5
#: Training the first candidate costs about this many times as much as counting its features.
_COUNTS_PER_TRIAL = 30


@collected_cuts()
def auto_train(
    texts: Any,
    labels: Any = None,
    *,
    time_budget: float = 180,
    max_size: str | int | None = None,
    pretrained: bool = False,
    unlabeled: Any = None,
    seed: int = 0,
    verbose: int = 1,
) -> tuple[TextClassifier, Leaderboard]:
    """Try models for at most `time_budget` seconds; return the best, or an average of several.

    With `max_size`, the result fits that size when exported with `quantize=True`. Nothing is
    downloaded unless `pretrained`. Models that learn from `unlabeled` texts too are tried beside
    the others, and so are used only where they do better.
    """
    started = monotonic()
    check_seconds(time_budget, "time_budget")
    check_count(seed, "seed", least=0)
    limit = None if max_size is None else parse_size(max_size)
    examples, deadline = Examples(texts, labels), started + time_budget
    examples.refuse_measurements()
    texts, labels = examples.in_memory()
    notes = []
    if (affordable := _affordable_rows(texts, deadline)) < len(texts):
        notes.append(f"There was time for about {affordable:,} of the {len(texts):,} rows.")
        texts, labels = sample_of(texts, labels, affordable, seed)
    split = Split(texts, labels, seed, _FOLDS if len(texts) < _SMALL else 1)

    pile = Pile([] if unlabeled is None else as_texts(unlabeled, "unlabeled"), split)
    is_possible = {None: True, "pile": len(pile) >= LEAST_TEXTS, "encoder": limit is not None}
    if unlabeled is not None and not is_possible["pile"]:
        notes.append(f"{len(pile)} new unlabelled texts are too few to learn from.")
    elif is_possible["pile"] and len(texts) < TOO_FEW_ROWS and not (pretrained and limit):
        # No student would be kept, unless in place of a teacher that is too large.
        is_possible["pile"] = False
        notes.append(f"It takes {TOO_FEW_ROWS} labelled rows to show that unlabelled texts help.")
    candidates = [
        candidate
        for candidate in (CANDIDATES if limit is None else pile_first(CANDIDATES))
        if is_possible[candidate.learns_from] and (pretrained or not candidate.downloads)
    ]

    search = Search(Maker(candidates, split, pile, Room(limit)), deadline, verbose)
    search.run()
    winner = search.choose()
    if not search.refit(winner):
        notes.append("There was no time to finish training on all the held-out rows.")
    model = winner.build() if isinstance(winner, Blend) else winner.models[0]
    held = winner.held_out
    model.calibration.thresholds.assign(held.fit_thresholds())
    entries = {trial: trial.entry() for trial in search.trials}
    if limit is not None:
        model, _, size, _ = fit_into(model, limit, always_quantize=True)
        entries[winner].size, entries[winner].size_is_estimate = size, False
    model.memory.held_out, model.memory.refit, model.memory.features = held, None, None
    positions = np.concatenate(split.folds)[: len(held)]
    model.memory.held_rows = HeldRows(Examples(texts, labels), positions, in_vocabulary=True)
    model.adopt(examples)
    model.memory.uselessness = uselessness(held, model.thresholds, len(texts), [])
    if model.memory.uselessness:
        warnings.warn(model.memory.uselessness, UselessModelWarning, stacklevel=3)
    seconds, note = monotonic() - started, " ".join(notes)
    board = Leaderboard(
        [*entries.values()], split.head.metric, seconds, winner.name, bool(limit), note
    )
    return model, board


def _affordable_rows(texts: list[str], deadline: float) -> int:
    """How many rows the first candidate can train on in time, going by a sample."""
    if len(texts) <= _SMALL:
        return len(texts)
    sample = texts[:: len(texts) // _SMALL]
    NgramFeaturizer.learn(lambda: [sample[:1]], None, [2])  # Builds the Unicode table.
    started = monotonic()
    NgramFeaturizer.learn(lambda: [sample], None, [2])
    per_row = max(monotonic() - started, 1e-4) / len(sample)
    return max(int((deadline - monotonic()) / per_row / _COUNTS_PER_TRIAL), _SMALL)
