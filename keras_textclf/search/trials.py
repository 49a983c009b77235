"""Training models on the same rows and scoring them on the same others."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.data.examples import Examples, in_chunks
from keras_textclf.data.splits import Splitter, default_share, strata_of
from keras_textclf.errors import ExportError, InputError, TrainingError
from keras_textclf.evaluation.held_out import HeldOut
from keras_textclf.evaluation.metrics import evaluate_predictions
from keras_textclf.heads import head_for
from keras_textclf.models import get_builder
from keras_textclf.models._task import Lessons
from keras_textclf.search.leaderboard import Entry
from keras_textclf.text.duplicates import Signatures
from keras_textclf.training.verdict import quiet_fit
from keras_textclf.transform.pruning import estimated_size

#: What ends one model's trial, and not the whole run.
FAILURES = (InputError, TrainingError, ExportError, ImportError)
_TIMED_TEXTS = 7


class Split:
    """Labelled rows, and the positions that each fold holds out. Duplicates stay together."""

    def __init__(self, texts: list[str], labels: list[Any], seed: int, count: int = 1) -> None:
        self.texts, self.labels, self.seed = texts, labels, seed
        self.head = head_for([labels])
        cells = self.head.cells(self.head.harden(self.head.encode(labels)))
        signatures = Signatures.joined([Signatures.of(chunk) for chunk in in_chunks(texts)])
        splitter = Splitter(cells, signatures.groups(strata_of(cells, len(texts))), seed)
        if count > 1:
            self.folds = splitter.folds(count)
        else:
            held = splitter.hold_out(max(round(default_share(len(texts)) * len(texts)), 1))
            self.folds = [held] if len(held) else []
        if not self.folds:
            raise InputError("texts has too few different rows to hold any out and compare models.")

    def build(
        self, architecture: str, options: Mapping[str, Any], lessons: Lessons | None = None
    ) -> TextClassifier:
        """For these rows, or for `lessons` that begin with them."""
        data = (self.texts, self.labels) if lessons is None else (lessons,)
        return get_builder(architecture)(*data, **{"seed": self.seed, **options})

    def logits(self, model: TextClassifier, fold: int) -> np.ndarray:
        """For a fold's rows, before the temperature."""
        return model.head.logits(model.predict(self.held_texts(fold))) * model.temperature

    def without(self, fold: int | None) -> Examples:
        rows = np.delete(np.arange(len(self.texts)), [] if fold is None else self.folds[fold])
        return Examples([self.texts[row] for row in rows], [self.labels[row] for row in rows])

    def held_texts(self, fold: int) -> list[str]:
        return [self.texts[row] for row in self.folds[fold]]


@dataclass(eq=False)
class Trial:
    """One kind of model: for each fold so far, the one trained and its held-out logits."""

    name: str
    split: Split
    models: list[TextClassifier] = field(default_factory=list)
    #: Before any temperature, since one is fitted on all the folds together.
    folds: list[HeldOut] = field(default_factory=list)
    #: These three are the first fold's.
    seconds: float = 0.0
    latency_ms: float = 0.0
    size: int = 0
    note: str = ""
    temperature: float = 1.0

    def train(self, model: TextClassifier, started: float, **options: Any) -> None:
        """Fit `model`, whose building began at `started`, on the next fold."""
        held = self.split.folds[len(self.models)]
        quiet_fit(model, validation_split=held, refit=False, **options)
        assert model.memory.held_out is not None
        self.add(model, started, model.memory.held_out.at(1 / model.temperature))

    def add(self, model: TextClassifier, started: float, held: HeldOut) -> None:
        """The next fold's model, and its logits for that fold before any temperature."""
        if not self.models:
            self.seconds, self.size = monotonic() - started, estimated_size(model, False)
            self.latency_ms = latency_ms(model, self.split.held_texts(0))
        self.models.append(model)
        self.score(len(self.models) - 1, held)

    def score(self, fold: int, held: HeldOut) -> None:
        """Add or replace a fold's logits, and calibrate the models on all that there are."""
        self.folds[fold : fold + 1] = [held]
        self.temperature = HeldOut.joined(self.folds).safe_temperature()
        for model in self.models:
            model.calibration.temperature.assign(self.temperature)

    @property
    def held_out(self) -> HeldOut:
        """The calibrated logits of all the folds so far."""
        return HeldOut.joined(self.folds).at(self.temperature)

    def entry(self) -> Entry:
        if not self.folds:
            return Entry(self.name, note=self.note)
        held, head = self.held_out, self.split.head
        result = evaluate_predictions(held.probabilities, held.flags, head, held.fit_thresholds())
        return Entry(
            self.name,
            score=getattr(result, head.metric),
            interval=result.intervals[head.metric],
            loss=held.loss,
            rows=result.rows,
            seconds=self.seconds,
            latency_ms=self.latency_ms,
            size=self.size,
            note=self.note,
        )


def ranked(trials: list[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: trial.held_out.loss)


def sample_of(texts: list[str], labels: list[Any], rows: int, seed: int) -> Any:
    """About `rows` of the texts and labels, with every label among them."""
    head = head_for([labels])
    splitter = Splitter(head.cells(head.harden(head.encode(labels))), np.arange(len(texts)), seed)
    kept = np.delete(np.arange(len(texts)), splitter.hold_out(len(texts) - rows))
    return [texts[row] for row in kept], [labels[row] for row in kept]


def latency_ms(model: TextClassifier, texts: list[str]) -> float:
    """The median time to classify one of the texts."""

    def seconds(text: str) -> float:
        model.predict([text])  # The first call with a shape may compile.
        started = monotonic()
        model.predict([text])
        return monotonic() - started

    return 1000 * statistics.median(map(seconds, texts[:: len(texts) // _TIMED_TEXTS + 1]))


def announce(entry: Entry, metric: str, verbose: int) -> None:
    if verbose and entry.score is not None:
        print(f"{entry.name}: {metric} {entry.score:.1%} in {entry.seconds:.0f} s", flush=True)
