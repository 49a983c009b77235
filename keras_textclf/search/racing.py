"""Racing candidates against each other, and against the clock."""

import math
from time import monotonic
from typing import Any

from keras_textclf.classifier import TextClassifier
from keras_textclf.errors import InputError
from keras_textclf.pretrained.presets import choose_preset
from keras_textclf.search.blending import Blend, smallest_of_best
from keras_textclf.search.candidates import Candidate
from keras_textclf.search.pacing import NO_TIME, Pace
from keras_textclf.search.pile import Pile
from keras_textclf.search.room import Room
from keras_textclf.search.trials import FAILURES, Split, Trial, announce
from keras_textclf.training.verdict import quiet_fit
from keras_textclf.transform.compression import compress
from keras_textclf.transform.encoder_shapes import is_cut, shape_within
from keras_textclf.transform.teaching import Course
from keras_textclf.transform.vectors import shared_vectors

#: Seconds to load a pretrained encoder, to copy a model, and to convert one.
_LOADING, _COPYING, _CONVERTING = 4.0, 0.3, 1.5
#: An encoder that is too large leaves this much of its share of the time to its students.
_FOR_STUDENTS = 0.35
#: A whole `fit` on few rows takes up to this many times as long as one fold.
_AFRESH_COST = 6
#: A refit is cut to the time that is left, unless that is less than this share of it.
_LEAST_REFIT = 0.3
_OUTCLASSED = "skipped: the encoder's students are ahead of what learns from scratch"


class Search:
    """The trials of one `auto_train`, and the time that is left for more."""

    def __init__(
        self, split: Split, deadline: float, limit: int | None, verbose: int, pile: Pile
    ) -> None:
        self.split, self.deadline, self.verbose, self.pile = split, deadline, verbose, pile
        self.room = Room(limit)
        self.trials: list[Trial] = []
        #: The trials that have been through every fold so far.
        self.running: list[Trial] = []
        self._candidates: dict[Trial, Candidate] = {}
        self._teachers: dict[Trial, Trial] = {}
        self._courses: dict[TextClassifier, Course] = {}
        self._depths: dict[Trial, dict[str, Any]] = {}
        #: Those of each trial's latest fold, and of finishing it on the held-out rows.
        self._seconds: dict[Trial, float] = {}
        self._refit_seconds: dict[Trial, float] = {}
        #: Those whose first model has learned all the rows.
        self._finished: set[Trial] = set()
        self._startup = 0.0
        self._vectors: Any = None

    def run(self, candidates: list[Candidate]) -> None:
        """All candidates on the first fold, then those still in the race on each of the others."""
        self._candidates = {Trial(c.name, self.split): c for c in candidates}
        self.trials = list(self._candidates)
        # Cross-validation needs some of the time for its later folds.
        saved = (self.deadline - monotonic()) / 3 if len(self.split.folds) > 1 else 0
        for trial, candidate in self._candidates.items():
            if self._attempt(trial, candidate.share * (self._spare() - saved)):
                self.running.append(trial)
                announce(trial.entry(), self.split.head.metric, self.verbose)
        if not self.room.fitting(self.running):
            raise InputError(f"No model could be trained. fasttext: {self.trials[0].note}")
        for _ in self.split.folds[1:]:
            wanted = {*_ranked(self.room.fitting(self.running))[:2], *self._favourites()}
            racing = self._with_teachers(wanted)
            until = monotonic() + (spare := self._spare())
            # As much time again stays for training the winner on all the rows.
            if 2 * sum(map(self._seconds.__getitem__, racing)) > spare:
                return
            went = [trial for trial in racing if self._attempt(trial, until - monotonic())]
            if not self.room.fitting(went):
                return
            self.running = went

    def _with_teachers(self, wanted: set[Trial]) -> list[Trial]:
        """These trials and all that they learn from, teachers first."""
        for trial in reversed(self.trials):
            if trial in wanted and trial in self._teachers:
                wanted.add(self._teachers[trial])
        return [trial for trial in self.trials if trial in wanted]

    def _attempt(self, trial: Trial, seconds: float) -> bool:
        """Train on the trial's next fold. Until one has succeeded, time is no reason not to."""
        fold, candidate = len(trial.models), self._candidates[trial]
        rivals = [] if fold else _ranked(self.room.fitting(self.running))
        pace = Pace(monotonic() + seconds, rivals[0].held_out.loss if rivals else math.inf)
        try:
            loading = _LOADING if candidate.downloads else 0
            if self.running and seconds < 4 * self._startup + loading:
                raise InputError(NO_TIME)
            is_settled = rivals and self._candidates[rivals[0]].learns_from == "encoder"
            if is_settled and not candidate.learns_from:
                raise InputError(_OUTCLASSED)
            if candidate.learns_from == "encoder":
                teacher = self._teacher(trial, fold)
                model = self._from_encoder(trial, teacher, fold, pace)
                if not fold:
                    self.room.admit(trial, model)
                held = self._teachers[trial].folds[fold]
                trial.add(model, pace.began, held.with_logits(self.split.logits(model, fold)))
            else:
                model = self._train(trial, fold, pace)
        except FAILURES as error:
            trial.note = trial.note if fold else str(error)
            return False
        self._seconds[trial] = monotonic() - pace.began
        if not fold:
            too_large = "over max_size" if trial in self.room.too_large else ""
            trial.note = "; ".join(filter(None, [trial.note, pace.reason, too_large]))
            can_refit = model.memory.refit is not None
            self._refit_seconds[trial] = pace.refit_seconds(self.split) if can_refit else _COPYING
        if not candidate.downloads:
            self._startup = pace.startup
        self.room.score_pruned(trial, model, fold)
        return True

    def _train(self, trial: Trial, fold: int, pace: Pace) -> TextClassifier:
        candidate, more = self._candidates[trial], dict[str, Any]()
        if candidate.learns_from == "pile":
            teacher = self._teacher(trial, fold)
            pace.began += self.pile.prepare(teacher, pace.deadline)  # That is done only once.
            model, more = self._build(trial, teacher), {"sample_weight": self.pile.weights}
        else:
            model = self._build(trial)
        if not fold:
            self.room.admit(trial, model)
        if candidate.is_fine_tuned and not fold:
            if trial in self.room.too_large:
                pace.deadline -= _FOR_STUDENTS * (pace.deadline - monotonic())
            if depth := pace.depth(model, self.split):
                self._depths[trial] = depth
                trial.note = f"{depth['layers']} layers, {depth['frozen_layers'] or 0} frozen"
                model = self._build(trial)
        if self.running and model.memory.features is None:
            more |= pace.plan(model, self.split, fold, len(self.pile) if more else 0)
        trial.train(model, pace.began, callbacks=[pace], **more)
        return model

    def _build(self, trial: Trial, teacher: TextClassifier | None = None) -> TextClassifier:
        """With a `teacher`, for the unlabelled texts too, as that one labels them."""
        candidate = self._candidates[trial]
        # Members that start from different weights err less alike.
        options = {**candidate.options, "seed": self.split.seed + self.trials.index(trial)}
        if candidate.vectors:
            if self._vectors is None:
                chunks = self.pile.chunks
                self._vectors = shared_vectors(choose_preset(chunks), chunks, self.split.seed)
            options["embeddings"] = self._vectors
        elif candidate.architecture == "bert":
            options["preset"] = choose_preset(self.pile.chunks)
        options |= self._depths.get(trial, {})
        lessons = None if teacher is None else self.pile.lessons(teacher)
        model = self.split.build(candidate.architecture, options, lessons)
        if lessons is not None and candidate.architecture == "bert":
            model.memory.features = self.pile.features
        return model

    def _teacher(self, student: Trial, fold: int) -> TextClassifier:
        """One that has not learned the fold's rows, so that those can judge its student."""
        if not fold:
            candidate, able = self._candidates[student], self.running
            if candidate.learns_from == "encoder":
                able = [trial for trial in able if trial in self.room.too_large]
            elif candidate.architecture == "bert":
                able = [t for t in able if self._candidates[t].options == candidate.options]
            if not able:
                raise InputError("skipped: there is no model for it to learn from")
            self._teachers[student] = _ranked(able)[0]
        models = self._teachers[student].models
        if len(models) <= fold:
            raise InputError(NO_TIME)
        return models[fold]

    def _from_encoder(
        self, trial: Trial, teacher: TextClassifier, fold: int | None, pace: Pace
    ) -> TextClassifier:
        """A model that fits `max_size`, made without the rows of `fold`."""
        assert self.room.limit is not None
        architecture = self._candidates[trial].architecture
        shape = shape_within(teacher, self.room.limit)
        if architecture == "bert" and shape is None:
            raise InputError("over max_size, even with one layer")
        if architecture != "bert" and shape is not None and not is_cut(teacher, shape):
            raise InputError("skipped: all the encoder's layers fit")
        if teacher not in self._courses:  # The fold's rows will show how sure a student may be.
            rows = self.split.without(fold)
            self._courses[teacher] = Course(teacher, self.pile.texts, rows, checks=False)
        course = self._courses[teacher]
        options = {"callbacks": [pace], "verbose": 0}
        if shape is not None and architecture == "bert":
            trial.note = str(shape)
            return compress(teacher, shape, course, pace.deadline, **options)
        student = course.small_student(architecture)
        course.teach(student, pace.deadline, **options)
        return student

    def _favourites(self) -> list[Trial]:
        return list(self.room.blend(self.running).shares) if self.room.fitting(self.running) else []

    def _spare(self) -> float:
        """The seconds left once the present favourites' finishing has been set aside."""
        members = self._favourites()
        refits = sum(self._refit_seconds[member] for member in members)
        scored = (len(members) - 1) * len(members[0].models) if self.room.limit and members else 0
        return self._left(len(members)) - refits - _CONVERTING * scored

    def _left(self, members: int) -> float:
        """Seconds, but for those to make one model of this many and fit it into `max_size`."""
        packing = _COPYING * members + (_CONVERTING * (members + 1) if self.room.limit else 0)
        return self.deadline - monotonic() - packing

    def choose(self) -> Trial:
        blends = [blend for blend in self.room.contenders(self.running) if len(blend.shares) > 1]
        for blend in blends:
            for fold in range(len(blend.folds) if self.room.limit else 0):
                self.room.score_pruned(blend, blend.build(fold), fold)
        best = sorted(blends, key=lambda blend: blend.held_out.errors.mean())[:1]
        self.trials += best
        return smallest_of_best([*self.room.fitting(self.running), *best])

    def _train_afresh(self, trial: Trial, seconds: float) -> None:
        """Of few rows, a fold's model has missed a fifth. If time allows, replace it by one that
        `fit` has cross-validated by itself."""
        # With `max_size`, its temperature would not be the one that suits it once pruned.
        is_pruned = self.room.limit is not None and trial not in self.room.too_large
        if not is_pruned and _AFRESH_COST * self._seconds[trial] < seconds:
            quiet_fit(model := self._build(trial))
            trial.models[0] = model
            self._finished.add(trial)

    def _refit_teacher(self, student: Trial, seconds: float) -> None:
        """A shrunk encoder cannot be refitted, but the whole one can, and be shrunk again."""
        teacher = self._teachers[student]
        finish, teacher.models[0].memory.refit = teacher.models[0].memory.refit, None
        if finish and self._refit_seconds[teacher] + self._seconds[student] < seconds and finish(1):
            self._courses.clear()
            self._finished.add(teacher)

    def _teach_again(self, student: Trial, seconds: float) -> None:
        """If its teacher has since learned the held-out rows, and time allows."""
        if self._teachers[student] not in self._finished or self._seconds[student] > seconds:
            return
        teacher = self._teachers[student].models[0]
        if self._candidates[student].learns_from == "encoder":
            model = self._from_encoder(student, teacher, None, Pace(monotonic() + seconds))
        else:
            model = self._build(student, teacher)
            quiet_fit(model, validation_split=self.split.folds[0], sample_weight=self.pile.weights)
        # Through its teacher, it has had word of any rows that it could be calibrated on.
        model.calibration.temperature.assign(student.temperature)
        student.models[0] = model
        self._finished.add(student)

    def refit(self, winner: Trial) -> bool:
        """Finish the winner, or its members from the quickest on; false if time ran out."""
        members = list(winner.shares) if isinstance(winner, Blend) else [winner]
        refits = sum(self._refit_seconds[member] for member in members)
        for trial in self._with_teachers(set(members)):
            if trial in self._teachers:
                if self._candidates[trial].is_shrunk:
                    self._refit_teacher(trial, self._left(len(members)) - refits)
                self._teach_again(trial, self._left(len(members)) - refits)
            elif len(self.split.folds) > 1:
                self._train_afresh(trial, self._left(len(members)) - refits)
        share = 1.0
        for member in sorted(members, key=self._refit_seconds.__getitem__):
            if finish := member.models[0].memory.refit:
                share = min(self._left(len(members)) / self._refit_seconds[member], share)
                if share >= _LEAST_REFIT:
                    finish(share)
        return share == 1


def _ranked(trials: list[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: trial.held_out.loss)
