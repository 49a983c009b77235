"""The best model that can be found for some data in a given time."""

import math
import warnings
from numbers import Real
from time import monotonic
from typing import Any, NamedTuple

from keras_textclf.checks import check_count
from keras_textclf.classifier import TextClassifier
from keras_textclf.data.examples import Examples
from keras_textclf.errors import InputError, UselessModelWarning
from keras_textclf.pretrained.presets import choose_preset
from keras_textclf.runtime.cuts import collected_cuts
from keras_textclf.search.blending import Blend, smallest_of_best
from keras_textclf.search.leaderboard import Leaderboard
from keras_textclf.search.pacing import NO_TIME, Pace
from keras_textclf.search.trials import FAILURES, Split, Trial, announce, sample_of
from keras_textclf.text.ngrams import NgramFeaturizer
from keras_textclf.training.verdict import uselessness
from keras_textclf.transform.pruning import FILE_BYTES, Pruner
from keras_textclf.transform.shrinking import fit_into
from keras_textclf.transform.sizes import format_size, parse_size
from keras_textclf.transform.vectors import shared_vectors


class Candidate(NamedTuple):
    name: str
    architecture: str
    options: dict[str, Any]
    #: Whether it starts from word vectors that a pretrained encoder made.
    vectors: bool = False

    @property
    def downloads(self) -> bool:
        return self.vectors or self.architecture == "bert"


#: Cheapest first, but with the likeliest winners ahead of those that only add variety to an
#: ensemble, since the time may run out.
CANDIDATES = (
    Candidate("fasttext", "fasttext", {}),
    Candidate("fasttext + trigrams", "fasttext", {"ngrams": 3}),
    Candidate("fasttext + subwords", "fasttext", {"subwords": (3, 4, 5)}),
    Candidate("textcnn + vectors", "textcnn", {}, vectors=True),
    Candidate("bert, frozen", "bert", {"trainable": False}),
    Candidate("bert", "bert", {}),
    Candidate("textcnn", "textcnn", {}),
    Candidate("adversarial_lstm", "adversarial_lstm", {}),
    Candidate("rcnn + vectors", "rcnn", {}, vectors=True),
    Candidate("transformer", "transformer", {}),
    Candidate("rcnn", "rcnn", {}),
    Candidate("textcnn, wide", "textcnn", {"kernel_sizes": (3, 4, 5)}),
    Candidate("bilstm_attention", "bilstm_attention", {}),
    Candidate("bilstm", "bilstm", {}),
)
#: Data sets with fewer rows are cross-validated, and a sample is never smaller.
_SMALL, _FOLDS = 2000, 5
#: Of the time that is left, a trial may use this share. The rest is for refitting it.
_TRIAL_SHARE = 0.72
#: Training the first candidate costs about this many times as much as counting its features.
_COUNTS_PER_TRIAL = 30
#: Seconds to load a pretrained encoder, to copy a model, and to convert one.
_LOADING, _COPYING, _CONVERTING = 20.0, 0.3, 1.5
#: With `max_size`, the share of it that an ensemble may need before any vocabulary.
_BODY_SHARE = 0.7
#: A refit is cut to the time that is left, unless that is less than this share of it.
_LEAST_REFIT = 0.3


@collected_cuts()
def auto_train(
    texts: Any,
    labels: Any = None,
    *,
    time_budget: float = 180,
    max_size: str | int | None = None,
    pretrained: bool = False,
    seed: int = 0,
    verbose: int = 1,
) -> tuple[TextClassifier, Leaderboard]:
    """Try models for at most `time_budget` seconds; return the best, or an average of several.

    With `max_size`, the result fits that size when exported with `quantize=True`. Nothing is
    downloaded unless `pretrained`.
    """
    started = monotonic()
    if not isinstance(time_budget, Real) or not 0 < float(time_budget) < math.inf:
        raise InputError(f"time_budget is {time_budget!r}; give a number of seconds above 0.")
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

    search = Search(split, deadline, limit, verbose)
    search.run([candidate for candidate in CANDIDATES if pretrained or not candidate.downloads])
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
    model.memory.held_out, model.memory.refit = held, None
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


class Search:
    """The trials of one `auto_train`, and the time that is left for more."""

    def __init__(self, split: Split, deadline: float, limit: int | None, verbose: int) -> None:
        self.split, self.deadline, self.limit, self.verbose = split, deadline, limit, verbose
        self.trials: list[Trial] = []
        #: The trials that have been through every fold so far.
        self.running: list[Trial] = []
        self._refit_seconds: dict[Trial, float] = {}
        self._least_size: dict[Trial, float] = {}
        self._startup = 0.0
        self._vectors: Any = None

    def run(self, candidates: list[Candidate]) -> None:
        """All candidates on the first fold, then those still in the race on each of the others."""
        settings = {Trial(candidate.name, self.split): candidate for candidate in candidates}
        self.trials = list(settings)
        # Cross-validation needs some of the time for its later folds.
        saved = (self.deadline - monotonic()) / 2 if len(self.split.folds) > 1 else 0
        for trial, candidate in settings.items():
            if self._attempt(trial, candidate, _TRIAL_SHARE * (self._spare() - saved)):
                self.running.append(trial)
                announce(trial.entry(), self.split.head.metric, self.verbose)
        if not self.running:
            raise InputError(f"No model could be trained. fasttext: {self.trials[0].note}")
        for _ in self.split.folds[1:]:
            best = sorted(self.running, key=lambda trial: trial.held_out.loss)[:2]
            racing = list(dict.fromkeys([*best, *self._blend().shares]))
            until = monotonic() + (spare := self._spare())
            if 1.2 * sum(trial.seconds for trial in racing) > spare:
                return
            went = [t for t in racing if self._attempt(t, settings[t], until - monotonic())]
            if not went:
                return
            self.running = went

    def _attempt(self, trial: Trial, candidate: Candidate, seconds: float) -> bool:
        """Train on the trial's next fold. Until one has succeeded, time is no reason not to."""
        fold = len(trial.models)
        best = min((t.held_out.loss for t in self.running if not fold), default=math.inf)
        pace = Pace(monotonic() + seconds, best)
        try:
            loading = _LOADING if candidate.downloads else 0
            if self.running and seconds < 4 * self._startup + loading:
                raise InputError(NO_TIME)
            model = self.split.build(candidate.architecture, self._options(candidate))
            if self.limit is not None and not fold:
                self._check_size(trial, model, self.limit)
            options = pace.plan(model, self.split, fold) if self.running else {}
            trial.train(model, pace.began, callbacks=[pace], **options)
        except FAILURES as error:
            trial.note = trial.note if fold else str(error)
            return False
        if not fold:
            trial.note, self._refit_seconds[trial] = pace.reason, pace.refit_seconds(self.split)
        if not candidate.downloads:
            self._startup = pace.startup
        self._score_pruned(trial, model, fold)
        return True

    def _options(self, candidate: Candidate) -> dict[str, Any]:
        # Members that start from different weights err less alike.
        options = {**candidate.options, "seed": self.split.seed + CANDIDATES.index(candidate)}
        if candidate.vectors and self._vectors is None:
            chunks = Examples(self.split.texts, self.split.labels).text_chunks
            self._vectors = shared_vectors(choose_preset(chunks), chunks, self.split.seed)
        return {**options, "embeddings": self._vectors} if candidate.vectors else options

    def _check_size(self, trial: Trial, model: TextClassifier, limit: int) -> None:
        self._least_size[trial] = least = Pruner(model).sizes[-1]
        if least > limit:
            raise InputError(f"over max_size: it takes at least about {format_size(least)}")

    def _score_pruned(self, trial: Trial, model: TextClassifier, fold: int) -> None:
        """With `max_size`, a model is judged as it will be once it fits."""
        if self.limit is not None:
            pruner = Pruner(model)
            rows = pruner.rows_over(self.limit)
            trial.size = int(pruner.sizes[rows])
            if rows:
                probabilities = pruner.without(rows).predict(self.split.held_texts(fold))
                logits = model.head.logits(probabilities) * model.temperature
                trial.score(fold, trial.folds[fold].with_logits(logits))

    def _blend(self) -> Blend:
        """The best average whose members' fixed parts leave room for some vocabulary."""
        blend = Blend.of(self.running)
        while self.limit is not None and len(members := list(blend.shares)) > 1:
            least = sum(self._least_size[t] - FILE_BYTES for t in members) + FILE_BYTES
            if least <= _BODY_SHARE * self.limit:
                break
            blend = Blend.of(members[:-1])
        return blend

    def _spare(self) -> float:
        """The seconds left once the present favourites' finishing has been set aside."""
        members = list(self._blend().shares) if self.running else []
        refits = sum(self._refit_seconds[member] for member in members)
        scored = (len(members) - 1) * len(members[0].models) if self.limit and members else 0
        return (
            self.deadline
            - monotonic()
            - refits
            - _CONVERTING * scored
            - self._packing(len(members))
        )

    def _packing(self, members: int) -> float:
        """Seconds to make one model of this many, and to fit it into `max_size`."""
        return _COPYING * members + (_CONVERTING * (members + 1) if self.limit else 0)

    def choose(self) -> Trial:
        blends = [blend for blend in self._contenders() if len(blend.shares) > 1]
        for blend in blends:
            for fold in range(len(blend.folds) if self.limit else 0):
                self._score_pruned(blend, blend.build(fold), fold)
        best = sorted(blends, key=lambda blend: blend.held_out.errors.mean())[:1]
        self.trials += best
        return smallest_of_best([*self.running, *best])

    def _contenders(self) -> list[Blend]:
        """With `max_size`, each member takes vocabulary from the others, so pairs are tried too."""
        leader, *others = (blend := self._blend()).shares
        if self.limit is None or len(others) < 2:
            return [blend]
        return [blend, *(Blend.of([leader, other]) for other in others)]

    def refit(self, winner: Trial) -> bool:
        """Finish the winner, or its members from the quickest on; false if time ran out."""
        members = list(winner.shares) if isinstance(winner, Blend) else [winner]
        share = 1.0
        for member in sorted(members, key=self._refit_seconds.__getitem__):
            left = self.deadline - monotonic() - self._packing(len(members))
            share = min(left / self._refit_seconds[member], share)
            if share >= _LEAST_REFIT and (finish := member.models[0].memory.refit):
                finish(share)
        return share == 1
