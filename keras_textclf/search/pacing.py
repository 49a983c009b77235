"""Keeping one model's training within its share of the time."""

import math
from time import monotonic
from typing import Any

import keras
import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.errors import InputError
from keras_textclf.layers.base import layers_of
from keras_textclf.layers.lookup import Frozen
from keras_textclf.search.trials import Split, seconds_to_predict
from keras_textclf.training.stopping import DEFAULT_MONITOR

NO_TIME = "skipped for lack of time"
#: Training on a text costs about this many times as much as classifying it.
_TRAINING_COST = 3.3
#: A model is not started unless it has the time to train on this many rows, or twice on all.
#: One whose rate decays is being fine-tuned, and needs far fewer.
_LEAST_ROWS, _LEAST_FINE_TUNED_ROWS = 10_000, 3_000
#: A model is dropped if, at its present pace, this many more epochs would leave its loss
#: this many times the leader's. One that is less far behind may still help an ensemble.
_EPOCHS_AHEAD, _HOPELESS, _LEAST_STEPS = 6, 1.5, 200
_TIMED_ROWS = 64


class Pace(keras.callbacks.Callback):
    """Stops training at `deadline`, or once it cannot get near `best_loss`; and times its steps."""

    def __init__(self, deadline: float, best_loss: float = math.inf) -> None:
        super().__init__()
        self.deadline, self.best_loss = deadline, best_loss
        self.began = monotonic()
        #: Seconds before the first step was over: building, tokenizing and compiling.
        self.startup = 0.0
        self.steps, self.losses = 0, [math.inf]
        self.reason = ""
        self._stepping = self._step_began = 0.0
        self._epoch_rows = 0

    def plan(
        self, model: TextClassifier, split: Split, fold: int, more_rows: int = 0
    ) -> dict[str, Any]:
        """Options with which `fit` should end in time, going by how fast `model` predicts."""
        held = len(split.folds[fold])
        self._epoch_rows = rows = len(split.texts) - held + more_rows
        # Texts of the mean length, since a real batch has hardly any padding.
        lengths = np.fromiter(map(len, split.texts), float)
        sample = [
            split.texts[row] for row in np.argsort(np.abs(lengths - lengths.mean()))[:_TIMED_ROWS]
        ]
        per_row = seconds_to_predict(model, sample) / len(sample)
        self.deadline -= per_row * held  # The last validation.
        readable = (self.deadline - monotonic()) / per_row
        trainable, recipe = int(min(readable / _TRAINING_COST, 1e12)), model.recipe
        # A frozen encoder reads all the rows before the first step, and cannot be stopped.
        frozen = layers_of(model, Frozen)
        least = min(2 * rows, _LEAST_FINE_TUNED_ROWS if recipe.decay else _LEAST_ROWS)
        is_too_slow = readable < 1.5 * rows if frozen else trainable < least
        if is_too_slow:
            raise InputError(NO_TIME)
        if not recipe.decay or trainable >= recipe.epochs * rows:
            return {}
        # A rate that decays must know from the start where training will end.
        epochs = max(trainable // rows, 1)
        self._epoch_rows, size = trainable // epochs, recipe.batch_size
        steps = max(self._epoch_rows // size, 1)
        return {"epochs": epochs, "steps_per_epoch": steps, "batch_size": size}

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._step_began = monotonic()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        now = monotonic()
        if self.steps:
            self._stepping += now - self._step_began
        else:
            self.startup = now - self.began
        self.steps += 1
        if now >= self.deadline:
            self._stop("stopped early for lack of time")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.losses.append(loss := logs[DEFAULT_MONITOR])
        hope = loss - _EPOCHS_AHEAD * max(self.losses[-2] - loss, 0)
        judged = self.steps >= _LEAST_STEPS and not self.model.recipe.decay
        if judged and hope > _HOPELESS * self.best_loss:
            self._stop("dropped early, far behind the best")

    def _stop(self, reason: str) -> None:
        self.reason, self.model.stop_training = reason, True

    def refit_seconds(self, split: Split) -> float:
        """`refit` shows each held-out row once for each epoch kept, with three others."""
        rows = 4 * int(np.argmin(self.losses)) * len(split.folds[0])
        steps = rows * self.params["steps"] / (self._epoch_rows or len(split.texts))
        return 0.3 + 1.1 * steps * self._stepping / max(self.steps - 1, 1)
