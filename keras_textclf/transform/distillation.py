"""Teaching a small model the probabilities of a large one."""

from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from keras_textclf.classifier import TextClassifier
from keras_textclf.data.examples import Examples, as_texts
from keras_textclf.errors import InputError
from keras_textclf.models import get_builder
from keras_textclf.models._options import options_of
from keras_textclf.models._task import Lessons
from keras_textclf.runtime.cuts import collected_cuts
from keras_textclf.transform.shrinking import fit_into, shrink
from keras_textclf.transform.sizes import parse_size
from keras_textclf.transform.vectors import bert_vectors

_VECTOR_DIM = 128
_MATCHED_ROWS = 2000


@collected_cuts()
def distill(
    teacher: TextClassifier,
    unlabeled_texts: Any,
    student: str = "textcnn",
    *,
    max_size: str | int | None = None,
    verbose: int = 1,
    **builder_options: Any,
) -> TextClassifier:
    """A new `student` model that imitates `teacher` on these texts, and on the teacher's own
    training rows if it still holds them.

    A BERT teacher also supplies the student's word vectors, unless `embeddings` is given.
    With `max_size`, the result fits that size when exported with `quantize=True`.
    """
    build = get_builder(student)
    limit = None if max_size is None else parse_size(max_size)
    if teacher.takes_ids:
        raise InputError("teacher was built with vocab_size=, so it cannot read texts.")
    given = as_texts(unlabeled_texts, "unlabeled_texts")
    if not given:
        raise InputError("unlabeled_texts is empty.")
    texts, targets = _lessons(teacher, given)
    lessons = Examples(texts, targets)
    if "embeddings" in options_of(build) and "embeddings" not in builder_options:
        dim = builder_options.get("embedding_dim") or _VECTOR_DIM
        builder_options["embeddings"] = bert_vectors(teacher, lessons.text_chunks, dim)
    model = build(Lessons(lessons, teacher.head), **builder_options)
    model.description.text_columns = teacher.text_columns
    model.description.text_joiner = teacher.text_joiner
    if limit is not None:  # A size that cannot be reached is refused before the training.
        fit_into(model, limit, always_quantize=True)
    model.fit(class_weight={}, refit=True, verbose=2 if verbose else 0)
    # `fit` calibrated it as if the teacher were always right. The teacher knows better.
    _match_confidence(model, texts, targets)
    model.calibration.thresholds.assign(teacher.thresholds)
    model.memory.held_out = None
    model.description.learned |= teacher.description.learned
    if limit is None:
        return model
    shrunk = shrink(model, limit)
    if verbose:
        print(shrunk, flush=True)
    return shrunk.model


def _lessons(teacher: TextClassifier, unlabeled: list[str]) -> tuple[list[str], np.ndarray]:
    """Texts and soft targets. Where the true label is known, it makes up half of the target."""
    known, labels = teacher.memory.examples.in_memory() if teacher.memory.examples else ([], [])
    seen = set(known)
    texts = known + [text for text in unlabeled if text not in seen]
    targets = teacher.predict(texts)
    if known:
        truth = teacher.head.dense(teacher.head.encode(labels))
        targets[: len(known)] = (targets[: len(known)] + truth) / 2
    return texts, targets


def _match_confidence(student: TextClassifier, texts: list[str], targets: np.ndarray) -> None:
    """Set the temperature that brings the student's probabilities closest to the targets."""
    sample = slice(None, None, len(texts) // _MATCHED_ROWS + 1)
    logits = student.head.logits(student.predict(texts[sample]))

    def distance(temperature: float) -> float:
        probabilities = student.head.probabilities(logits / temperature)
        return np.square(probabilities - targets[sample]).sum()

    factor = minimize_scalar(distance, bounds=(0.25, 8), method="bounded").x
    student.calibration.temperature.assign(student.temperature * float(factor))
