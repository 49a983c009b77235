"""Training models on the same rows and scoring them on the same others."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.data.inspection import duplicate_key
from keras_textclf.data.labels import LabelSet
from keras_textclf.data.splits import default_share, folds, hold_out
from keras_textclf.errors import ExportError, InputError, TrainingError
from keras_textclf.evaluation.calibration import fit_thresholds, log_loss
from keras_textclf.evaluation.decisions import as_flags
from keras_textclf.evaluation.metrics import evaluate_predictions
from keras_textclf.models import get_builder
from keras_textclf.selection.ensemble import logits_from
from keras_textclf.selection.leaderboard import Entry
from keras_textclf.selection.pruning import estimated_size
from keras_textclf.selection.shrinking import headline_metric

#: What ends one model's trial, and not the whole run.
FAILURES = (InputError, TrainingError, ExportError, ImportError)
_TIMED_TEXTS = 7


class Split:
    """Labelled rows, and the positions that each fold holds out. Duplicates stay together."""

    def __init__(self, texts: list[str], labels: list[Any], seed: int, count: int = 1) -> None:
        self.texts, self.labels, self.seed = texts, labels, seed
        self.label_set = LabelSet.learn([labels])
        self.multi_label = self.label_set.multi_label
        self.metric = headline_metric(self.multi_label)
        self.targets = self.label_set.harden(self.label_set.encode(labels))
        numbers: dict[int, int] = {}  # The keys themselves differ from one process to the next.
        keys = np.array([numbers.setdefault(duplicate_key(text), len(numbers)) for text in texts])
        share = default_share(len(texts))
        pairs = (
            folds(self.targets, keys, count, seed)
            if count > 1
            else [hold_out(self.targets, keys, share, seed)]
        )
        self.folds = [held for _, held in pairs if len(held)]
        if not self.folds:
            raise InputError("texts has too few different rows to hold any out and compare models.")

    def build(self, architecture: str, options: Mapping[str, Any]) -> TextClassifier:
        return get_builder(architecture)(self.texts, self.labels, **{"seed": self.seed, **options})

    def held_texts(self, fold: int) -> list[str]:
        return [self.texts[row] for row in self.folds[fold]]


@dataclass(eq=False)
class Trial:
    """One kind of model: for each fold so far, the one trained and its held-out probabilities."""

    name: str
    split: Split
    models: list[TextClassifier] = field(default_factory=list)
    predictions: list[np.ndarray] = field(default_factory=list)
    #: These three are the first fold's.
    seconds: float = 0.0
    latency_ms: float = 0.0
    size: int = 0
    note: str = ""

    def train(self, model: TextClassifier, started: float, **options: Any) -> None:
        """Fit `model`, whose building began at `started`, on the next fold."""
        held = self.split.folds[len(self.models)]
        model.fit(validation_split=held, refit=False, verbose=0, **options)
        if not self.models:
            self.seconds, self.size = monotonic() - started, estimated_size(model, False)
            self.latency_ms = latency_ms(model, self.split.held_texts(0))
        assert model.parts.held_out is not None
        self.models.append(model)
        self.predictions.append(model.parts.held_out[0])

    @property
    def probabilities(self) -> np.ndarray:
        return np.concatenate(self.predictions)

    @property
    def logits(self) -> np.ndarray:
        return logits_from(self.probabilities, self.split.multi_label)

    @property
    def targets(self) -> np.ndarray:
        return self.split.targets[np.concatenate(self.split.folds[: len(self.predictions)])]

    @property
    def loss(self) -> float:
        return log_loss(self.logits, self.targets)

    @property
    def errors(self) -> np.ndarray:
        """Each held-out row's squared error, which varies less than its log loss or its verdict."""
        flags = as_flags(self.targets, len(self.split.label_set.names))
        return np.square(self.probabilities - flags).sum(axis=1)

    @property
    def thresholds(self) -> np.ndarray | None:
        return fit_thresholds(self.probabilities, self.targets) if self.split.multi_label else None

    def entry(self) -> Entry:
        if not self.predictions:
            return Entry(self.name, note=self.note)
        split, columns = self.split, range(len(self.split.label_set.names))
        result = evaluate_predictions(
            self.probabilities, self.targets, columns, self.thresholds, split.multi_label
        )
        return Entry(
            self.name,
            score=getattr(result, split.metric),
            interval=result.intervals[split.metric],
            loss=self.loss,
            rows=result.rows,
            seconds=self.seconds,
            latency_ms=self.latency_ms,
            size=self.size,
            note=self.note,
        )


def sample_of(texts: list[str], labels: list[Any], rows: int, seed: int) -> Any:
    """About `rows` of the texts and labels, with every label among them."""
    label_set = LabelSet.learn([labels])
    targets = label_set.harden(label_set.encode(labels))
    kept, _ = hold_out(targets, np.arange(len(texts)), 1 - rows / len(texts), seed)
    return [texts[row] for row in kept], [labels[row] for row in kept]


def latency_ms(model: TextClassifier, texts: list[str]) -> float:
    """The median time to classify one of the texts."""
    sample = texts[:: len(texts) // _TIMED_TEXTS + 1]
    return 1000 * statistics.median(seconds_to_predict(model, [text]) for text in sample)


def seconds_to_predict(model: TextClassifier, texts: list[str]) -> float:
    model.predict(texts)  # The first call with a shape may compile.
    started = monotonic()
    model.predict(texts)
    return monotonic() - started


def announce(entry: Entry, metric: str, verbose: int) -> None:
    if verbose and entry.score is not None:
        print(f"{entry.name}: {metric} {entry.score:.1%} in {entry.seconds:.0f} s", flush=True)
