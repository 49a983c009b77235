"""Teaching a small model the probabilities of a large one."""

from typing import Any

from keras_textclf.classifier import TextClassifier
from keras_textclf.data.examples import as_texts
from keras_textclf.errors import InputError
from keras_textclf.models import get_builder
from keras_textclf.runtime.cuts import collected_cuts
from keras_textclf.transform.shrinking import fit_into, shrink
from keras_textclf.transform.sizes import parse_size
from keras_textclf.transform.teaching import Course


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
    """A new `student` model that imitates `teacher` on these texts, on the teacher's own
    training rows if it still holds them, and on texts that are made up from both.

    A BERT teacher also supplies the student's word vectors, unless `embeddings` is given.
    With `max_size`, the result fits that size when exported with `quantize=True`.
    """
    get_builder(student)  # An unknown name is refused before any work.
    limit = None if max_size is None else parse_size(max_size)
    if teacher.takes_ids:
        raise InputError("teacher was built with vocab_size=, so it cannot read texts.")
    given = as_texts(unlabeled_texts, "unlabeled_texts")
    if not given:
        raise InputError("unlabeled_texts is empty.")
    course = Course(teacher, given)
    model = course.student(student, **builder_options)
    if limit is not None:  # A size that cannot be reached is refused before the training.
        fit_into(model, limit, always_quantize=True)
    course.teach(model, verbose=2 if verbose else 0)
    course.match_confidence(model)
    if limit is None:
        return model
    shrunk = shrink(model, limit)
    if verbose:
        print(shrunk, flush=True)
    return shrunk.model
