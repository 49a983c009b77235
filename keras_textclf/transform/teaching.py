"""What a teacher has to teach, and teaching it to a student."""

import dataclasses
import math
import re
from collections.abc import Sequence
from time import monotonic
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from keras_textclf.classifier import TextClassifier
from keras_textclf.data.corpus import Corpus
from keras_textclf.data.examples import Examples
from keras_textclf.models import get_builder
from keras_textclf.models._options import options_of
from keras_textclf.models._task import Lessons
from keras_textclf.text.unicode import HAN_CLASS
from keras_textclf.training.forecast import readings, seconds_per_text
from keras_textclf.transform.surgery import carry_description
from keras_textclf.transform.vectors import ENCODER_WORDS, bert_vectors

_WORD = re.compile(rf"(?:[{HAN_CLASS}]|[^\s{HAN_CLASS}]+)\s*")
#: This share of the texts, and at most this many, only show how sure a student may be.
_CHECKED_SHARE, _MOST_CHECKED = 0.05, 1000
#: A temperature that is fitted to fewer would be worse than none.
_LEAST_CHECKED = 20
#: Words are made up until there are this many for each real one, or this many in all.
_MADE_UP_RATIO, _MOST_MADE_UP = 12, 600_000
#: In a made-up text, this share of the words are drawn at random.
_RANDOM_WORDS = 0.2
#: Of the time for a student, this share may go to the teacher's reading of made-up texts.
_READING = 0.5
_VECTOR_DIM, _EPOCHS = 128, 4
#: With so many texts to learn from, a small student needs no dropout.
_SMALL = {"dropout": 0.0, "embedding_dropout": 0.0, "learning_rate": 5e-3}
_SIZES: dict[str, dict[str, int]] = {"textcnn": {}, "rcnn": {"units": 48, "filters": 128}}


class Course:
    """The teacher's labelled rows, by default those that it still holds, and `unlabeled` texts.

    If it `checks`, a few of them are left out of the teaching, for `match_confidence`.
    """

    def __init__(
        self,
        teacher: TextClassifier,
        unlabeled: Sequence[str],
        labelled: Examples | None = None,
        checks: bool = True,
    ) -> None:
        self.teacher, head = teacher, teacher.head
        labelled = labelled or teacher.memory.examples
        known, labels = labelled.in_memory() if labelled else ([], [])
        seen = set(known)
        texts = known + [text for text in dict.fromkeys(unlabeled) if text not in seen]
        order = np.random.default_rng(teacher.description.seed).permutation(len(texts))
        count = min(int(_CHECKED_SHARE * len(texts)), _MOST_CHECKED)
        if not checks or count < _LEAST_CHECKED:
            count = 0
        checked, kept = np.split(order, [count])
        self.texts, self._checked = ([texts[row] for row in rows] for rows in (kept, checked))
        truth = np.zeros((len(texts), len(head.names)), np.float32)
        truth[: len(known)] = head.dense(head.encode(labels)) if known else 0
        self._truth, self._is_labelled = truth[kept], kept < len(known)
        self._lessons: dict[int, tuple[list[str], np.ndarray]] = {}
        self._vectors: dict[int, Any] = {}

    def student(self, architecture: str, **options: Any) -> TextClassifier:
        """Untrained. Its vocabulary is that of the real texts, in which a rare word stays rare."""
        build, examples = get_builder(architecture), Examples(self.texts, self._truth)
        if "embeddings" in options_of(build) and "embeddings" not in options:
            dim = options.get("embedding_dim") or _VECTOR_DIM
            if dim not in self._vectors:
                self._vectors[dim] = bert_vectors(self.teacher, examples.text_chunks, dim)
            options["embeddings"] = self._vectors[dim]
        student = build(Lessons(examples, self.teacher.head), **options)
        student.memory.examples, student.memory.taught_on = self.teacher.memory.examples, self.texts
        return student

    def small_student(self, architecture: str) -> TextClassifier:
        """A "textcnn" or an "rcnn" for a file of about a megabyte, most of it vocabulary."""
        dim = int(np.clip(len(self.teacher.head.names), 32, 96))
        return self.student(architecture, embedding_dim=dim, **_SMALL, **_SIZES[architecture])

    def teach(self, student: TextClassifier, deadline: float = math.inf, **options: Any) -> None:
        """Train with these options of `fit`, on as much as there is time for."""
        recipe, is_encoder = student.recipe, student.description.architecture == "bert"
        # Fine-tuning has less to learn, and is slow.
        ratio, epochs = (1, recipe.epochs) if is_encoder else (_MADE_UP_RATIO, _EPOCHS)
        if ratio not in self._lessons:
            self._lessons[ratio] = self._read(ratio, _READING * (deadline - monotonic()))
        texts, targets = self._lessons[ratio]
        if deadline < math.inf:  # Its rate must reach zero in time.
            per_text = seconds_per_text(student, Corpus.of(student.featurizers, texts))
            rows = (deadline - monotonic()) / (per_text * readings(student, epochs))
            if rows < len(texts):
                options["steps_per_epoch"] = max(int(rows) // recipe.batch_size, 1)
        student.description.recipe = dataclasses.replace(
            recipe, epochs=epochs, decay=True, warmup=0.3, label_smoothing=0.0, margin=0.0
        )
        student.compile()
        student.fit(texts, targets, validation_split=0, **options)
        student.description.recipe = recipe
        student.compile()
        carry_description(self.teacher, student)

    def _read(self, ratio: int, seconds: float) -> tuple[list[str], np.ndarray]:
        """The real texts, then made-up ones of `ratio` times as many words, as far as the teacher
        can read them in time; and its probabilities. A true label makes up half of those."""
        teacher, words = self.teacher, [_WORD.findall(text) or [""] for text in self.texts]
        reading = seconds_per_text(teacher, Corpus.of(teacher.featurizers, self.texts))
        passes = min(seconds / (reading * len(words)), 1 + ratio)
        real = max(int(min(passes, 1) * len(words)), 1)
        count = min(int((passes - 1) * sum(map(len, words))), _MOST_MADE_UP)
        random = np.random.default_rng(teacher.description.seed)
        texts = self.texts[:real] + _recombined(words, teacher.memory.encoder_words, count, random)
        targets, known = teacher.predict(texts), np.flatnonzero(self._is_labelled[:real])
        targets[known] = (targets[known] + self._truth[known]) / 2
        return texts, targets

    def match_confidence(self, student: TextClassifier) -> None:
        """Set the temperature that brings its probabilities closest to the teacher's."""
        if not self._checked:
            return
        head, targets = student.head, self.teacher.predict(self._checked)
        logits = head.logits(student.predict(self._checked))

        def distance(temperature: float) -> float:
            return np.square(head.probabilities(logits / temperature) - targets).sum()

        factor = minimize_scalar(distance, bounds=(0.25, 8), method="bounded").x
        student.calibration.temperature.assign(student.temperature * float(factor))


def _recombined(
    texts: list[list[str]], more_words: Sequence[str], count: int, random: np.random.Generator
) -> list[str]:
    """Texts of `count` words in all: one or two stretches of real ones, a few words changed."""
    own = dict.fromkeys(word for words in texts for word in words)
    lexicon = [*own, *(f"{word} " for word in more_words[:ENCODER_WORDS])]
    made_up = []
    while count > 0:
        words: list[str] = []
        for row in random.integers(len(texts), size=random.integers(1, 3)):
            length = random.integers(1, len(texts[row]) + 1)
            start = random.integers(len(texts[row]) - length + 1)
            words += [*texts[row][start : start + length], " "]
        for place in np.flatnonzero(random.random(len(words)) < _RANDOM_WORDS):
            words[place] = f" {lexicon[random.integers(len(lexicon))]}"
        made_up.append("".join(words))
        count -= len(words)
    return made_up
