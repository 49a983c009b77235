"""Making each candidate's models: from the rows, from the pile, or from an encoder."""

from itertools import takewhile
from time import monotonic
from typing import Any

from keras_textclf.classifier import TextClassifier
from keras_textclf.errors import InputError
from keras_textclf.pretrained.presets import choose_preset
from keras_textclf.search.candidates import Candidate
from keras_textclf.search.pacing import NO_TIME, Pace
from keras_textclf.search.pile import Pile
from keras_textclf.search.room import Room
from keras_textclf.search.trials import Split, Trial, ranked
from keras_textclf.training.verdict import quiet_fit
from keras_textclf.transform.compression import compress
from keras_textclf.transform.encoder_shapes import is_cut, shape_within
from keras_textclf.transform.teaching import Course
from keras_textclf.transform.vectors import shared_vectors

#: An encoder that is too large leaves this much of its share of the time to its students.
_FOR_STUDENTS = 0.35


class Maker:
    def __init__(self, candidates: list[Candidate], split: Split, pile: Pile, room: Room) -> None:
        self.split, self.pile, self.room = split, pile, room
        self.candidates = {Trial(candidate.name, split): candidate for candidate in candidates}
        self.teachers: dict[Trial, Trial] = {}
        self._courses: dict[tuple[TextClassifier, int | None], Course] = {}
        self._depths: dict[Trial, dict[str, Any]] = {}
        self._vectors: Any = None

    def add_fold(self, trial: Trial, running: list[Trial], pace: Pace) -> TextClassifier:
        """Make the trial's model for its next fold. A student's teacher is one of `running`."""
        fold, candidate = len(trial.models), self.candidates[trial]
        teacher = self._teacher(trial, running) if candidate.learns_from else None
        if teacher is None or candidate.learns_from == "pile":
            return self._train(trial, teacher, pace, is_paced=bool(running))
        model = self._from_encoder(trial, teacher, fold, pace)
        if not fold:
            self.room.admit(trial, model)
        held = self.teachers[trial].folds[fold]
        trial.add(model, pace.began, held.with_logits(self.split.logits(model, fold)))
        return model

    def remake(self, trial: Trial, deadline: float) -> None:
        """Replace the first model by one that has learned the held-out rows too: by `fit`'s own
        cross-validation, or from a teacher that has."""
        if trial not in self.teachers:
            quiet_fit(model := self._build(trial))
        else:
            teacher = self.teachers[trial].models[0]
            if self.candidates[trial].learns_from == "encoder":
                model = self._from_encoder(trial, teacher, None, Pace(deadline))
            else:
                model, held = self._build(trial, teacher), self.split.folds[0]
                quiet_fit(model, validation_split=held, sample_weight=self.pile.weights)
            # Through its teacher, it has had word of any rows that it could be calibrated on.
            model.calibration.temperature.assign(trial.temperature)
        trial.models[0] = model

    def with_teachers(self, wanted: set[Trial]) -> list[Trial]:
        """These trials and all that they learn from, teachers first."""
        for trial in reversed(self.candidates):
            if trial in wanted and trial in self.teachers:
                wanted.add(self.teachers[trial])
        return [trial for trial in self.candidates if trial in wanted]

    def _train(
        self, trial: Trial, teacher: TextClassifier | None, pace: Pace, is_paced: bool
    ) -> TextClassifier:
        fold, candidate, more = len(trial.models), self.candidates[trial], dict[str, Any]()
        if teacher is not None:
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
        if is_paced and model.memory.features is None:
            more |= pace.plan(model, self.split, fold, len(self.pile) if more else 0)
        trial.train(model, pace.began, callbacks=[pace], **more)
        return model

    def _build(self, trial: Trial, teacher: TextClassifier | None = None) -> TextClassifier:
        """With a `teacher`, for the unlabelled texts too, as that one labels them."""
        candidate = self.candidates[trial]
        # Members that start from different weights err less alike. Students are not counted, so
        # that the others are the same models with a pile as without.
        earlier = takewhile(lambda other: other is not candidate, self.candidates.values())
        seed = self.split.seed + sum(not other.learns_from for other in earlier)
        options = {**candidate.options, "seed": seed}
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

    def _teacher(self, student: Trial, running: list[Trial]) -> TextClassifier:
        """One that has not learned the fold's rows, so that those can judge its student."""
        if not (fold := len(student.models)):
            candidate, able = self.candidates[student], running
            if candidate.learns_from == "encoder":
                able = [trial for trial in able if trial in self.room.too_large]
            elif candidate.architecture == "bert":
                able = [t for t in able if self.candidates[t].options == candidate.options]
            if not able:
                raise InputError("skipped: there is no model for it to learn from")
            self.teachers[student] = ranked(able)[0]
        models = self.teachers[student].models
        if len(models) <= fold:
            raise InputError(NO_TIME)
        return models[fold]

    def _from_encoder(
        self, trial: Trial, teacher: TextClassifier, fold: int | None, pace: Pace
    ) -> TextClassifier:
        """A model that fits `max_size`, made without the rows of `fold`."""
        assert self.room.limit is not None
        architecture = self.candidates[trial].architecture
        shape = shape_within(teacher, self.room.limit)
        if architecture == "bert" and shape is None:
            raise InputError("over max_size, even with one layer")
        if architecture != "bert" and shape is not None and not is_cut(teacher, shape):
            raise InputError("skipped: all the encoder's layers fit")
        if (teacher, fold) not in self._courses:
            # The fold's rows will show how sure a student may be.
            rows = self.split.without(fold)
            self._courses[teacher, fold] = Course(teacher, self.pile.texts, rows, checks=False)
        course = self._courses[teacher, fold]
        options = {"callbacks": [pace], "verbose": 0}
        if shape is not None and architecture == "bert":
            trial.note = str(shape)
            return compress(teacher, shape, course, pace.deadline, **options)
        student = course.small_student(architecture)
        course.teach(student, pace.deadline, **options)
        return student
