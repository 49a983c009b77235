"""Racing candidates against each other, and against the clock."""

import math
from time import monotonic
from typing import Any, NamedTuple

from keras_textclf.classifier import TextClassifier
from keras_textclf.data.examples import Examples
from keras_textclf.errors import InputError
from keras_textclf.models._task import Lessons
from keras_textclf.pretrained.presets import choose_preset
from keras_textclf.search.blending import Blend, smallest_of_best
from keras_textclf.search.pacing import NO_TIME, Pace
from keras_textclf.search.pile import LEAST_TEXTS, Pile
from keras_textclf.search.trials import (
    FAILURES,
    Split,
    Trial,
    announce,
    seconds_to_predict,
)
from keras_textclf.training.verdict import quiet_fit
from keras_textclf.transform.pruning import FILE_BYTES, Pruner
from keras_textclf.transform.sizes import format_size
from keras_textclf.transform.vectors import shared_vectors

#: Of the time that is left, a trial may use this share. The rest is for refitting it.
_TRIAL_SHARE = 0.72
#: Seconds to load a pretrained encoder, to copy a model, and to convert one.
_LOADING, _COPYING, _CONVERTING = 20.0, 0.3, 1.5
#: With `max_size`, the share of it that an ensemble may need before any vocabulary.
_BODY_SHARE = 0.7
#: A whole `fit` on few rows takes up to this many times as long as one fold.
_AFRESH_COST = 8
#: A refit is cut to the time that is left, unless that is less than this share of it.
_LEAST_REFIT = 0.3


class Candidate(NamedTuple):
    name: str
    architecture: str
    options: dict[str, Any]
    #: Whether it starts from word vectors that a pretrained encoder made.
    vectors: bool = False
    #: Whether it also learns from the unlabelled texts, as the best model before it labels them.
    student: bool = False

    @property
    def downloads(self) -> bool:
        return self.vectors or self.architecture == "bert"


class Search:
    """The trials of one `auto_train`, and the time that is left for more."""

    def __init__(
        self,
        split: Split,
        deadline: float,
        limit: int | None,
        verbose: int,
        pile: Pile | None = None,
    ) -> None:
        self.pile = pile
        self._candidates: dict[Trial, Candidate] = {}
        self._teachers: dict[Trial, Trial] = {}
        self.split, self.deadline, self.limit, self.verbose = split, deadline, limit, verbose
        self.trials: list[Trial] = []
        #: The trials that have been through every fold so far.
        self.running: list[Trial] = []
        self._refit_seconds: dict[Trial, float] = {}
        self._least_size: dict[Trial, float] = {}
        self._afresh: set[Trial] = set()
        self._startup = 0.0
        self._vectors: Any = None

    def run(self, candidates: list[Candidate]) -> None:
        """All candidates on the first fold, then those still in the race on each of the others."""
        settings = self._candidates = {Trial(c.name, self.split): c for c in candidates}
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
            wanted = {*best, *self._blend().shares}
            wanted |= {self._teachers[trial] for trial in wanted & self._teachers.keys()}
            racing = [trial for trial in self.running if trial in wanted]  # Teachers come first.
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
            lessons = self._lessons(trial, fold, seconds) if candidate.student else None
            model = self.split.build(candidate.architecture, self._options(candidate), lessons)
            if self.limit is not None and not fold:
                self._check_size(trial, model, self.limit)
            pile = self.pile if candidate.student else None
            options = pace.plan(model, self.split, fold, len(pile or ())) if self.running else {}
            if pile is not None:
                options["sample_weight"] = pile.weights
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

    def _lessons(self, student: Trial, fold: int, seconds: float) -> Lessons:
        """From a teacher that has not learned the fold's rows, so that those can judge."""
        assert self.pile is not None
        if not fold:
            others = [trial for trial in self.running if trial not in self._teachers]
            if not others:
                raise InputError(NO_TIME)
            self._teachers[student] = min(others, key=lambda trial: trial.held_out.loss)
        models, sample = self._teachers[student].models, self.pile.texts[:LEAST_TEXTS]
        if len(models) <= fold:
            raise InputError(NO_TIME)
        if seconds_to_predict(models[fold], sample) * len(self.pile) / len(sample) > seconds / 2:
            raise InputError(NO_TIME)
        return self.pile.lessons(models[fold])

    def _options(self, candidate: Candidate) -> dict[str, Any]:
        # Members that start from different weights err less alike.
        options = {
            **candidate.options,
            "seed": self.split.seed + list(self._candidates.values()).index(candidate),
        }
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

    def _train_afresh(self, trial: Trial, members: int) -> None:
        """Of few rows, a fold's model has missed a fifth. If time allows, replace it by one that
        `fit` has cross-validated by itself, or by the student of such a one."""
        left = self.deadline - monotonic() - self._packing(members)
        refits = sum(self._refit_seconds[other] for other in self.running)
        is_worthwhile = (
            len(self.split.folds) > 1 and self.limit is None and trial not in self._afresh
        )
        if not is_worthwhile or _AFRESH_COST * trial.seconds > left - refits:
            return
        self._afresh.add(trial)
        candidate, pile = self._candidates[trial], self.pile if trial in self._teachers else None
        lessons, options = None, dict[str, Any]()
        if pile is not None:
            lessons = pile.lessons(self._teachers[trial].models[0])
            options = {"validation_split": self.split.folds[0], "sample_weight": pile.weights}
        model = self.split.build(candidate.architecture, self._options(candidate), lessons)
        quiet_fit(model, **options)
        if pile is not None:
            # Through its teacher, it has had word of the rows that it was calibrated on.
            model.calibration.temperature.assign(trial.temperature)
        trial.models[0] = model

    def refit(self, winner: Trial) -> bool:
        """Finish the winner, or its members from the quickest on; false if time ran out."""
        members = list(winner.shares) if isinstance(winner, Blend) else [winner]
        for member in members:
            self._train_afresh(self._teachers.get(member, member), len(members))
            if member in self._teachers:
                self._train_afresh(member, len(members))
        share = 1.0
        for member in sorted(members, key=self._refit_seconds.__getitem__):
            left = self.deadline - monotonic() - self._packing(len(members))
            share = min(left / self._refit_seconds[member], share)
            if share >= _LEAST_REFIT and (finish := member.models[0].memory.refit):
                finish(share)
        return share == 1
