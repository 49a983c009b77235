"""Racing candidates against each other, and against the clock."""

import math
from time import monotonic

from keras_textclf.errors import InputError
from keras_textclf.search.blending import Blend, smallest_of_best
from keras_textclf.search.candidates import Candidate
from keras_textclf.search.making import Maker
from keras_textclf.search.pacing import HOPELESS, NO_TIME, Pace
from keras_textclf.search.trials import FAILURES, Trial, announce, ranked

#: Seconds to load a pretrained encoder, to copy a model, and to convert one.
_LOADING, _COPYING, _CONVERTING = 4.0, 0.3, 1.5
#: A whole `fit` takes this many times one fold's steps: if it cross-validates, and if not.
_CROSS_VALIDATION_COST, _AFRESH_COST = 6, 1.2
#: A refit is cut to the time that is left, unless that is less than this share of it.
_LEAST_REFIT = 0.3
#: With fewer held-out rows than the first, a lead is often luck. With fewer than the second, even
#: its standard error is.
_FEW_ROWS, TOO_FEW_ROWS = 100, 30
_OUTCLASSED = "skipped: what learns from scratch is outclassed"


class Search:
    """The trials of one `auto_train`, and the time that is left for more."""

    def __init__(self, maker: Maker, deadline: float, verbose: int) -> None:
        self.maker, self.deadline, self.verbose = maker, deadline, verbose
        self.split, self.room, self.trials = maker.split, maker.room, list(maker.candidates)
        #: The trials that have been through every fold so far.
        self.running: list[Trial] = []
        #: Those of each trial's latest fold, and of finishing it on the held-out rows.
        self._seconds: dict[Trial, float] = {}
        self._refit_seconds: dict[Trial, float] = {}
        #: Those of making a model anew with the held-out rows, where that is better than a refit.
        self._remake_seconds: dict[Trial, float] = {}
        self._startup = 0.0

    def run(self) -> None:
        """All candidates on the first fold, then those still in the race on each of the others."""
        # Cross-validation needs some of the time for its later folds.
        saved = (self.deadline - monotonic()) / 3 if len(self.split.folds) > 1 else 0
        for trial, candidate in self.maker.candidates.items():
            if self._attempt(trial, candidate.share * (self._spare() - saved)):
                self.running.append(trial)
                announce(trial.entry(), self.split.head.metric, self.verbose)
        if not self.room.fitting(self.running):
            raise InputError(f"No model could be trained. fasttext: {self.trials[0].note}")
        for _ in self.split.folds[1:]:
            wanted = {*ranked(self.room.fitting(self.running))[:2], *self._favourites()}
            racing = self.maker.with_teachers(wanted)
            # It is no use to finish a winner that was picked by luck.
            until = monotonic() + (spare := self._spare(to_remake=not self._has_few_rows))
            if sum(map(self._seconds.__getitem__, racing)) > spare:
                return
            went = [trial for trial in racing if self._attempt(trial, until - monotonic())]
            if not self.room.fitting(went):
                return
            self.running = went

    def _attempt(self, trial: Trial, seconds: float) -> bool:
        """Train on the trial's next fold. Until one has succeeded, time is no reason not to."""
        fold, candidate = len(trial.models), self.maker.candidates[trial]
        rivals = [] if fold else ranked(self.room.fitting(self.running))
        pace = Pace(monotonic() + seconds, rivals[0].held_out.loss if rivals else math.inf)
        try:
            loading = _LOADING if candidate.downloads else 0
            if self.running and seconds < 4 * self._startup + loading:
                raise InputError(NO_TIME)
            if rivals and self._is_outclassed(candidate, rivals):
                raise InputError(_OUTCLASSED)
            model = self.maker.add_fold(trial, self.running, pace)
        except FAILURES as error:
            trial.note = trial.note if fold else str(error)
            return False
        self._seconds[trial] = monotonic() - pace.began
        if not fold:
            too_large = "over max_size" if trial in self.room.too_large else ""
            trial.note = "; ".join(filter(None, [trial.note, pace.reason, too_large]))
            if not model.recipe.refit:
                model.memory.refit = None
            refits = model.memory.refit is not None
            self._refit_seconds[trial] = pace.refit_seconds(self.split) if refits else _COPYING
        self._plan_remake(trial, pace.startup)
        if not candidate.downloads:
            self._startup = pace.startup
        self.room.score_pruned(trial, model, fold)
        return True

    def _is_outclassed(self, candidate: Candidate, rivals: list[Trial]) -> bool:
        """Whether it has no teacher, and an encoder's student leads or a pretrained model is far
        ahead of all that has learned from scratch."""
        candidates, leader = self.maker.candidates, rivals[0]
        if candidate.learns_from:
            return False
        if candidates[leader].learns_from == "encoder":
            return True
        scratch = [
            trial.held_out.loss
            for trial in rivals
            if not (candidates[trial].downloads or candidates[trial].learns_from)
        ]
        is_far_ahead = min(scratch, default=0) > HOPELESS * leader.held_out.loss
        return is_far_ahead and candidates[leader].downloads and not candidate.is_fine_tuned

    def _plan_remake(self, trial: Trial, startup: float) -> None:
        """Of few rows, a fold's model has missed a fifth; and a student follows its teacher."""
        seconds = self._seconds[trial]
        if trial in self.maker.teachers:
            if self.maker.teachers[trial] in self._remake_seconds:
                self._remake_seconds[trial] = seconds
            return
        # With `max_size`, a new model's temperature would not be the one that suits it once pruned.
        is_pruned = self.room.limit is not None and trial not in self.room.too_large
        if len(self.split.folds) > 1 and not is_pruned:
            has_folds = len(self.split.texts) < trial.models[0].recipe.cross_validate_below
            cost = _CROSS_VALIDATION_COST if has_folds else _AFRESH_COST
            self._remake_seconds[trial] = startup + cost * (seconds - startup)

    def _favourites(self) -> list[Trial]:
        return list(self.room.blend(self.running).shares) if self.room.fitting(self.running) else []

    @property
    def _has_few_rows(self) -> bool:
        return len(self.running[0].held_out) < _FEW_ROWS

    def _spare(self, to_remake: bool = True) -> float:
        """The seconds left once the present favourites' finishing has been set aside."""
        members = self._favourites()
        refits = sum(self._refit_seconds[member] for member in members)
        scored = (len(members) - 1) * len(members[0].models) if self.room.limit and members else 0
        remade = self.maker.with_teachers(set(members)) if to_remake else []
        remakes = sum(self._remake_seconds.get(trial, 0) for trial in remade)
        return self._left(len(members)) - refits - remakes - _CONVERTING * scored

    def _left(self, members: int) -> float:
        """Seconds, but for those to make one model of this many and fit it into `max_size`."""
        packing = _COPYING * members + (_CONVERTING * (members + 1) if self.room.limit else 0)
        return self.deadline - monotonic() - packing

    def _is_unproven(self, trial: Trial) -> bool:
        """Whether it is a student that only a few rows put ahead of a teacher that would serve."""
        teacher = self.maker.teachers.get(trial)
        if teacher is None or teacher not in self.room.fitting(self.running):
            return False
        if len(trial.held_out) < TOO_FEW_ROWS:
            return True
        return self._has_few_rows and teacher.held_out.is_as_good_as(trial.held_out, 2)

    def choose(self) -> Trial:
        for trial in [*filter(self._is_unproven, self.running)]:
            trial.note = "not clearly better than the model that it learned from"
            self.running = [other for other in self.running if other is not trial]
        blends = [blend for blend in self.room.contenders(self.running) if len(blend.shares) > 1]
        for blend in blends:
            for fold in range(len(blend.folds) if self.room.limit else 0):
                self.room.score_pruned(blend, blend.build(fold), fold)
        best = sorted(blends, key=lambda blend: blend.held_out.errors.mean())[:1]
        self.trials += best
        return smallest_of_best([*self.room.fitting(self.running), *best])

    def _remake(self, members: list[Trial], deadline: float) -> None:
        """As far as time allows. A student waits for its teacher."""
        remade: set[Trial | None] = {None}
        for trial in self.maker.with_teachers(set(members)):
            ends = monotonic() + self._remake_seconds.get(trial, math.inf)
            if ends < deadline and self.maker.teachers.get(trial) in remade:
                self.maker.remake(trial, deadline)
                remade.add(trial)

    def refit(self, winner: Trial) -> bool:
        """Finish the winner, or its members from the quickest on; false if time ran out."""
        members = list(winner.shares) if isinstance(winner, Blend) else [winner]
        refits = sum(self._refit_seconds[member] for member in members)
        self._remake(members, monotonic() + self._left(len(members)) - refits)
        share = 1.0
        for member in sorted(members, key=self._refit_seconds.__getitem__):
            if finish := member.models[0].memory.refit:
                share = min(self._left(len(members)) / self._refit_seconds[member], share)
                if share >= _LEAST_REFIT:
                    finish(share)
        return share == 1
