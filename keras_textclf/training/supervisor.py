"""The callback behind `fit`: it takes the folds in turn, validates, calibrates and stops."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras
import numpy as np

from keras_textclf.allocator import keep_freed_memory
from keras_textclf.backend import kernels
from keras_textclf.backend.base import Job
from keras_textclf.core.network import Network
from keras_textclf.errors import InputError, TrainingError
from keras_textclf.evaluation.held_out import HeldOut
from keras_textclf.layers.base import layers_of
from keras_textclf.layers.convolution import ConvMaxPool
from keras_textclf.layers.recurrent import BiLSTM
from keras_textclf.training.batcher import Batcher
from keras_textclf.training.calibrator import Calibrator
from keras_textclf.training.counted_table import CountedTable
from keras_textclf.training.labeled import Labeled
from keras_textclf.training.optimizer import RowSparseAdam
from keras_textclf.training.replicas import Replicas
from keras_textclf.training.scoring import lower_is_better, runner_for, score, validation_logs
from keras_textclf.training.stopping import DEFAULT_MONITOR, Stopping


@dataclass
class Validation:
    #: For each copy of the model, the rows that it does not train on.
    folds: list[Labeled]
    calibrator: Calibrator
    #: False if the model may have learned the rows before. They then show only how its logits grow.
    honest: bool = True
    frequency: int = 1
    #: None if the last epoch is to be kept.
    stopping: Stopping | None = None


@dataclass
class Kept:
    """The model as it was after an epoch, calibrated."""

    epoch: int
    weights: list[np.ndarray]
    lift: np.ndarray
    held_out: HeldOut | None


class Supervisor(keras.callbacks.Callback):
    """An epoch trains each copy of the model in turn, on the batches of its own batcher.

    This comes first among the callbacks. After each epoch, the others therefore see its logs and a
    finished model: with the moving average of its weights, the mean over the copies, calibrated.
    """

    def __init__(
        self, model: Network, batchers: Sequence[Batcher], validation: Validation | None = None
    ) -> None:
        super().__init__()
        self.set_model(model)
        self.batchers, self.validation = batchers, validation
        self.replicas = Replicas(model, len(batchers), batchers[0].data.corpus)
        self.kept: Kept | None = None
        #: The number of the epoch to come, from 0.
        self.epoch = 0
        #: The copies that hold the moving average in place of their own weights.
        self.averaged: set[int] = set()
        self._current = 0
        self._first_steps = list(itertools.accumulate((b.steps for b in batchers[:-1]), initial=0))
        self._logits: dict[int, HeldOut] = {}

    def count_labels(self, table: CountedTable) -> None:
        """Give each copy's word vectors the label counts of its own rows."""
        mean = np.zeros_like(table.ratios)
        for number, batcher in enumerate(self.batchers):
            batcher.counts = table.count(batcher.data)
            with self.replicas.changing(number):
                table.shift_to(batcher.counts.ratios)
            mean += batcher.counts.ratios / len(self.batchers)
        table.ratios = mean

    def train(self, callbacks: Sequence[keras.callbacks.Callback] = (), **options: Any) -> Any:
        """Run Keras's own loop, with these options of `keras.Model.fit`."""
        epochs = itertools.count(self.epoch)
        batches = (x for epoch in epochs for batcher in self.batchers for x in batcher.epoch(epoch))
        return kernels.fit(
            self.model,
            batches,
            branches=_branches(self.model),
            warm_up=self._warm_up(),
            callbacks=[self, *callbacks],
            initial_epoch=self.epoch,
            shuffle=False,
            **options,
        )

    def _warm_up(self) -> Job:
        """What compiles the graph that validation will need."""
        if self.validation is None:
            return None
        fold = self.validation.folds[0]
        return partial(fold.corpus.map, runner_for(self.model, fold.corpus), fold.rows[:2])

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self.validation is not None:
            self.validation.calibrator.remove_lift()
        self._enter(0)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if batch in self._first_steps[1:]:
            self._leave()
            self._enter(self._current + 1)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if batch == 0:  # Not earlier: TensorFlow sets the allocator its own way as a pass begins.
            keep_freed_memory()
        if not math.isfinite(logs["loss"]):
            raise TrainingError(
                f"The loss became {logs['loss']} in epoch {self.epoch + 1}, so training stopped. "
                "Lower the learning rate, or look for extreme weights or vectors."
            )

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.on_train_batch_end(-1, logs)
        self._leave()
        self.replicas.average()
        if self._is_due():
            self._validate(epoch, logs)
        self.epoch = epoch + 1

    def _is_due(self) -> bool:
        return self.validation is not None and (self.epoch + 1) % self.validation.frequency == 0

    def _enter(self, number: int) -> None:
        model, self._current = self.model, number
        self.replicas.enter(number)
        if number in self.averaged:
            self.averaged.remove(number)
            _swap_averages(model)

    def _leave(self) -> None:
        model, number = self.model, self._current
        _swap_averages(model)
        self.averaged.add(number)
        if self.validation is not None and self._is_due():
            self._logits[number] = score(model, self.validation.folds[number])
        self.replicas.leave(number)

    def _validate(self, epoch: int, logs: dict[str, Any]) -> None:
        assert self.validation is not None
        model, stopping = self.model, self.validation.stopping
        folds = [self.validation.folds[number] for number in self._logits]
        data = folds[0].only(np.concatenate([fold.rows for fold in folds]))
        held = HeldOut.joined(list(self._logits.values()))
        if self.validation.honest:
            logs.update(validation_logs(model, data, held))
        calibrated = self._calibrate(held)
        if stopping is None:
            is_best = len(self.batchers) > 1  # Else `finish` can do without a copy of the weights.
        else:
            if stopping.monitor not in logs:
                names = ", ".join(logs)
                raise InputError(f"monitor is {stopping.monitor!r}; choose from: {names}.")
            if stopping.lower_is_better is None:
                stopping.lower_is_better = stopping.monitor == DEFAULT_MONITOR or lower_is_better(
                    model, data, held, stopping.monitor
                )
            is_best = stopping.is_best(epoch, logs)
            if stopping.has_stalled(epoch):
                model.stop_training = True
        if is_best:
            self.kept = self._snapshot(epoch, calibrated)

    def _calibrate(self, held: HeldOut) -> HeldOut | None:
        assert self.validation is not None
        calibrator = self.validation.calibrator
        if self.validation.honest:
            return calibrator.calibrate(held)
        self.model.calibration.temperature.assign(calibrator.earlier_temperature(held))
        return None

    def _snapshot(self, epoch: int, held: HeldOut | None) -> Kept:
        assert self.validation is not None
        return Kept(epoch, self.model.get_weights(), self.validation.calibrator.lift, held)

    def finish(self) -> HeldOut | None:
        """Leave the model with the weights to keep, calibrated. Returns its held-out logits."""
        if self.validation is None or not self.epoch:
            return None
        if self.kept is not None:
            self.model.set_weights(self.kept.weights)
            self.validation.calibrator.lift = self.kept.lift
            return self.kept.held_out
        self.validation.calibrator.remove_lift()
        return self._calibrate(score(self.model, self.validation.folds[0]))


def _branches(model: Network) -> int:
    """The parts of the graph that can run side by side: an LSTM's directions, or the widths."""
    return 2 if layers_of(model, BiLSTM) else len(layers_of(model, ConvMaxPool)) or 1


def _swap_averages(model: Network) -> None:
    if isinstance(model.optimizer, RowSparseAdam):
        model.optimizer.swap_averages()
