"""Quantising and pruning a model until its exported file fits, and measuring what that cost."""

import itertools
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from keras_textclf.classifier import TextClassifier
from keras_textclf.data.examples import Examples, as_texts
from keras_textclf.data.readers.frames import is_frame
from keras_textclf.errors import InputError
from keras_textclf.export.check import probe_texts
from keras_textclf.export.exporting import write_export
from keras_textclf.files import PathLike
from keras_textclf.runtime.cuts import collected_cuts
from keras_textclf.runtime.exported import ExportedModel
from keras_textclf.runtime.exports import load_export
from keras_textclf.runtime.formats import FORMATS
from keras_textclf.training.abstention import carry_over
from keras_textclf.transform.compression import compress
from keras_textclf.transform.encoder_shapes import needs_compression, shape_within
from keras_textclf.transform.pruning import Pruner, estimated_size
from keras_textclf.transform.sizes import format_size, parse_size
from keras_textclf.transform.surgery import encoder_of, pieces_of
from keras_textclf.transform.teaching import Course

#: Names inside a file differ a little from one export to the next.
_SLACK = 1000
#: A pruned file aims at the first share of the limit, and is good enough from the second on.
_AIM, _FULL_ENOUGH = 0.98, 0.9
_MOST_COMPARED = 2000
_MADE_UP, _TRAINING = "made-up texts", "training texts"


class Converted(NamedTuple):
    model: TextClassifier
    quantize: bool
    size: int
    exported: ExportedModel


@dataclass(frozen=True)
class Shrunk:
    """A model whose file takes `size` bytes when exported in `format` with `quantize`."""

    model: TextClassifier
    format: str
    quantize: bool
    size: int
    vocabulary_before: int
    vocabulary_after: int
    #: "accuracy", "macro_f1" for multi-label, or "agreement" with the original's answers.
    metric: str
    before: float
    after: float
    rows: int
    measured_on: str

    def export(self, filepath: PathLike) -> Path:
        return self.model.export(filepath, self.format, quantize=self.quantize)

    def to_dict(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "model"}

    @property
    def _weights(self) -> str:
        is_compressed = pieces_of(self.model) and encoder_of(self.model).dim
        return ("4-bit" if is_compressed else "int8") if self.quantize else "float"

    def __str__(self) -> str:
        where = f"on {self.rows:,} {self.measured_on}"
        cost = f"{self.metric} {where}: {self.before:.1%} before, {self.after:.1%} after."
        if self.metric == "agreement":
            cost = (
                f"It agrees with the original {where}: {self.after:.1%}. This is not accuracy, "
                "which takes labelled texts that the model was not trained on."
            )
        return (
            f"{format_size(self.size)} with {self._weights} weights and "
            f"{self.vocabulary_after:,} of {self.vocabulary_before:,} vocabulary entries.\n{cost}"
        )


@collected_cuts()
def shrink(
    model: TextClassifier,
    max_size: str | int,
    texts: Any = None,
    labels: Any = None,
    *,
    format: str = "litert",
    unlabeled: Any = None,
    verbose: int = 1,
) -> Shrunk:
    """Quantise, then drop the least useful vocabulary, until the export fits `max_size`.

    An encoder that is still too large gets narrower word vectors and 4-bit weights. If that is not
    enough it loses units and layers, or in the end becomes an RCNN, and learns from the whole
    one: on the training texts, if the model still holds them, and on `unlabeled` ones.

    `texts` and `labels` only measure the cost, and should be rows that the model has not seen.
    `format` is that of the file that must fit: "litert" or "onnx".
    """
    limit = parse_size(max_size)
    if format not in (files := [name for name, known in FORMATS.items() if known.suffix]):
        raise InputError(f"format is {format!r}; choose from: {', '.join(files)}.")
    if model.takes_ids:
        raise InputError("A model built with vocab_size= has no export to shrink.")
    texts, labels, measured_on = _evidence(model, texts, labels)
    more = [] if unlabeled is None else as_texts(unlabeled, "unlabeled")
    is_too_large = needs_compression(model, limit)
    if is_too_large and (model.memory.examples or more):
        small = fit_into(_smaller_encoder(model, limit, more, format, verbose), limit, True, format)
    elif is_too_large and Pruner(model).sizes[-1] > limit:
        raise InputError(
            f"To fit {format_size(limit)} this encoder must be adapted to your texts, and a saved "
            "model holds none. Give some like those that it learned, as unlabeled."
        )
    else:
        small = fit_into(model, limit, format=format, unlabeled=more)
    if small.model is not model and model.scope_threshold is not None:
        if measured_on == _MADE_UP:
            raise InputError("To prune a model that abstains, give texts like those it learned.")
        carry_over(model, small.model, texts, counted=measured_on == _TRAINING)
        small = convert(small.model, small.quantize, format)
    if labels is None:
        pairs = zip(small.exported.classify(texts), model.classify(texts), strict=True)
        metric, before, after = "agreement", 1.0, sum(a == b for a, b in pairs) / len(texts)
    else:
        metric = model.head.metric
        before, after = (getattr(m.assess(texts, labels), metric) for m in (model, small.exported))
    return Shrunk(
        small.model,
        format,
        small.quantize,
        small.size,
        vocabulary_before=_vocabulary_size(model),
        vocabulary_after=_vocabulary_size(small.model),
        metric=metric,
        before=before,
        after=after,
        rows=len(texts),
        measured_on=measured_on,
    )


def _smaller_encoder(
    model: TextClassifier, limit: int, unlabeled: list[str], format: str, verbose: int
) -> TextClassifier:
    shape = shape_within(model, limit)
    if verbose:
        print(f"Shrinking the encoder to {shape or 'an RCNN'}.", flush=True)
    course, progress = Course(model, unlabeled), 2 if verbose else 0
    if shape is not None:
        return compress(model, shape, course, verbose=progress)
    student = course.small_student("rcnn")
    fit_into(student, limit, True, format)  # A size that cannot be reached is refused now.
    course.teach(student, verbose=progress)
    course.match_confidence(student)
    return student


def _vocabulary_size(model: TextClassifier) -> int:
    return sum(getattr(featurizer, "size", 0) for featurizer in model.featurizers.values())


def convert(model: TextClassifier, quantize: bool, format: str = "litert") -> Converted:
    with tempfile.TemporaryDirectory() as folder:
        write_export(model, path := Path(folder, f"model{FORMATS[format].suffix}"), quantize)
        return Converted(model, quantize, path.stat().st_size, load_export(path))


def fit_into(
    model: TextClassifier,
    limit: int,
    always_quantize: bool = False,
    format: str = "litert",
    unlabeled: Sequence[str] = (),
) -> Converted:
    """The least changed model whose real file fits. Each conversion corrects the estimate."""
    model.check_finite()
    room = limit - _SLACK
    may_fit = not always_quantize and estimated_size(model, False) <= 1.1 * room
    if may_fit and (whole := convert(model, False, format)).size <= room:
        return whole
    pruner, best = Pruner(model, unlabeled), None
    rows = pruner.rows_over(_AIM * room) if pruner.size > 1.02 * room else 0
    for attempt in itertools.count(1):
        found = convert(pruner.without(rows) if rows else model, True, format)
        if found.size <= room:
            best = found
        if best and (attempt > 1 or not rows or best.size >= _FULL_ENOUGH * room):
            break
        if not best and rows == len(pruner.sizes) - 1:
            raise InputError(
                f"max_size is {format_size(limit)}, but this {model.description.architecture} "
                f"takes at least {format_size(found.size + _SLACK + 500)}, quantised and with "
                "hardly any vocabulary. Allow more, or distill it into a smaller model."
            )
        rows = pruner.rows_over(_AIM**attempt * room - (found.size - pruner.sizes[rows]))
    assert best is not None
    return best


def _evidence(model: TextClassifier, texts: Any, labels: Any) -> tuple[list[str], Any, str]:
    """The texts to measure on, their labels if they can give an honest score, and what they are."""
    trained = model.memory.examples
    if texts is None and labels is not None:
        raise InputError("labels needs texts.")
    if texts is None:
        every = itertools.chain.from_iterable(model.memory.text_chunks())
        texts = list(itertools.islice(every, _MOST_COMPARED))
        return (texts, None, _TRAINING) if texts else (probe_texts(model, ()), None, _MADE_UP)
    if labels is None and not is_frame(texts) and isinstance(next(iter(texts), None), str):
        return as_texts(texts), None, "unlabelled texts"
    texts, labels = Examples(texts, labels).in_memory()
    new = set(texts)
    for chunk in trained.text_chunks() if trained else ():
        new.difference_update(chunk)
    rows = [row for row, text in enumerate(texts) if text in new]
    if not rows:
        return texts, None, _TRAINING
    which = "texts" if len(rows) == len(texts) else "texts (those used in training are left out)"
    return [texts[row] for row in rows], [labels[row] for row in rows], which
