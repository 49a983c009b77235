"""Keeping one model's training within its share of the time."""

import math
from time import monotonic
from typing import Any

import keras
import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.data.corpus import Corpus
from keras_textclf.errors import InputError
from keras_textclf.layers.base import layers_of
from keras_textclf.layers.bert import Encoder
from keras_textclf.search.trials import Split
from keras_textclf.training.forecast import frozen_share, readings, seconds_per_text, training_cost
from keras_textclf.training.stopping import DEFAULT_MONITOR

NO_TIME = "skipped for lack of time"
#: A model is not started unless it has the time to train on this many rows, or twice on all.
#: One whose rate decays is being fine-tuned, and needs far fewer.
_LEAST_ROWS, _LEAST_FINE_TUNED_ROWS = 10_000, 3_000
#: A model is dropped if, at its present pace, this many more epochs would leave its loss
#: this many times the leader's. One that is less far behind may still help an ensemble.
_EPOCHS_AHEAD, HOPELESS, _LEAST_STEPS = 6, 1.5, 200
#: An encoder that is too slow keeps the first share of its layers, and freezes the second.
_DEPTHS = (
    (1, 0),
    (1, 1 / 2),
    (1, 2 / 3),
    (2 / 3, 1 / 3),
    (1 / 2, 1 / 4),
    (1 / 3, 1 / 6),
    (1 / 6, 0),
)
_SAMPLED_ROWS = 1000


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

    def depth(self, model: TextClassifier, split: Split) -> dict[str, Any]:
        """The options of the deepest part of this encoder that there is time to fine-tune."""
        whole = len(layers_of(model, Encoder)[0].blocks)
        per_layer = _seconds_per_text(model, split) * len(split.texts) / whole
        for shares in _DEPTHS:
            layers, frozen = max(round(shares[0] * whole), 1), int(shares[1] * whole)
            cost = readings(model, model.recipe.epochs, frozen / layers)
            if monotonic() + per_layer * layers * cost < self.deadline:
                break
        if (layers, frozen) == (whole, 0):
            return {}
        return {"layers": layers, "frozen_layers": frozen or None}

    def plan(
        self, model: TextClassifier, split: Split, fold: int, more_rows: int = 0
    ) -> dict[str, Any]:
        """Options with which `fit` should end in time, going by how fast `model` predicts."""
        held, recipe, frozen = len(split.folds[fold]), model.recipe, frozen_share(model)
        self._epoch_rows = rows = len(split.texts) - held + more_rows
        per_row = _seconds_per_text(model, split)
        self.deadline -= per_row * held  # The last validation.
        # Frozen layers read all the rows before the first step, and cannot be stopped.
        readable = (self.deadline - monotonic()) / per_row - frozen * rows
        trainable = int(min(readable / training_cost(model) / (1 - frozen), 1e12))
        if trainable < min(2 * rows, _LEAST_FINE_TUNED_ROWS if recipe.decay else _LEAST_ROWS):
            raise InputError(NO_TIME)
        # Spare time buys one more epoch. Rows that are few enough for folds get more from `fit`.
        if recipe.decay and len(split.folds) == 1 and trainable >= (recipe.epochs + 1) * rows:
            return {"epochs": recipe.epochs + 1}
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
        if DEFAULT_MONITOR not in logs:  # A student of an encoder is not validated.
            return
        self.losses.append(loss := logs[DEFAULT_MONITOR])
        hope = loss - _EPOCHS_AHEAD * max(self.losses[-2] - loss, 0)
        judged = self.steps >= _LEAST_STEPS and not self.model.recipe.decay
        if judged and hope > HOPELESS * self.best_loss:
            self._stop("dropped early, far behind the best")

    def _stop(self, reason: str) -> None:
        self.reason, self.model.stop_training = reason, True

    def refit_seconds(self, split: Split) -> float:
        """`refit` shows each held-out row once for each epoch kept, with three others."""
        rows = 4 * int(np.argmin(self.losses)) * len(split.folds[0])
        steps = rows * self.params["steps"] / (self._epoch_rows or len(split.texts))
        return 0.3 + 1.1 * steps * self._stepping / max(self.steps - 1, 1)


def _seconds_per_text(model: TextClassifier, split: Split) -> float:
    sample = split.texts[:: len(split.texts) // _SAMPLED_ROWS + 1]
    return seconds_per_text(model, Corpus.of(model.featurizers, sample))
