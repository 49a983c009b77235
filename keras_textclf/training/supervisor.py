"""The callback behind `fit`: it validates, keeps the best weights and stops in time."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_textclf.errors import InputError, TrainingError
from keras_textclf.files import atomic
from keras_textclf.training.cluster import writes
from keras_textclf.training.dataset import Labeled
from keras_textclf.training.scoring import Scored

DEFAULT_MONITOR = "val_calibrated_loss"
#: A loss counts as better only when it falls by at least this share.
_LEAST_GAIN = 0.002


@dataclass
class Best:
    epoch: int = -1
    score: tuple[float, float] = (math.inf, math.inf)
    weights: list[np.ndarray] | None = None
    scored: Scored | None = None
    #: The last epoch that was clearly better than those before it.
    last_gain: int = -1


class Supervisor(keras.callbacks.Callback):
    """Comes first among the callbacks, so the others see its logs and the averaged weights."""

    def __init__(
        self,
        validation: Labeled | None = None,
        monitor: str = DEFAULT_MONITOR,
        patience: int | None = None,
        least_gain: float = 0.0,
        frequency: int = 1,
    ) -> None:
        super().__init__()
        self.validation, self.monitor, self.patience = validation, monitor, patience
        self.least_gain, self.frequency = max(least_gain, _LEAST_GAIN), frequency
        self.backup: Backup | None = None
        self.best = Best()
        self.averaged = False
        self.epochs = 0

    def use_averages(self, wanted: bool) -> None:
        if wanted != self.averaged and getattr(self.model.optimizer, "average", False):
            self.model.optimizer.swap_averages()
        self.averaged = wanted

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.use_averages(False)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not math.isfinite(logs["loss"]):
            raise TrainingError(
                f"The loss became {logs['loss']} in epoch {self.epochs + 1}, so training stopped. "
                "Lower the learning rate, or look for extreme weights or vectors."
            )

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.on_train_batch_end(0, logs)
        self.use_averages(True)
        self.epochs = epoch + 1
        if self.validation is not None and self.epochs % self.frequency == 0:
            scored = Scored(self.model, self.validation)
            logs.update(scored.validation_logs())
            self._judge(epoch, logs, scored)
        if self.backup is not None and writes():
            self.backup.write(self)

    def _judge(self, epoch: int, logs: dict[str, float], scored: Scored) -> None:
        if self.monitor not in logs:
            raise InputError(f"monitor is {self.monitor!r}; choose from: {', '.join(logs)}.")
        if self.patience is None:
            return
        falls = any(word in self.monitor for word in ("loss", "error", "entropy"))
        score = (logs[self.monitor] * (1 if falls else -1), logs[DEFAULT_MONITOR])
        best = self.best
        if score < best.score:
            tied = score[0] == best.score[0]
            clear = score[tied] < best.score[tied] * (1 - self.least_gain * (falls or tied))
            last_gain = epoch if clear else best.last_gain
            self.best = Best(epoch, score, self.model.get_weights(), scored, last_gain)
        if epoch - self.best.last_gain >= self.patience:
            self.model.stop_training = True

    def keep_best(self) -> None:
        if self.best.weights is not None:
            self.model.set_weights(self.best.weights)


class Backup:
    """A file with all that a run needs to go on from its last finished epoch."""

    def __init__(self, path: Path, run: str) -> None:
        self.path, self.run = path, run

    def write(self, supervisor: Supervisor) -> None:
        model, best = supervisor.model, supervisor.best
        state = [variable.numpy() for variable in [*model.variables, *model.optimizer.variables]]
        earlier = best.weights if best.weights and best.epoch < supervisor.epochs - 1 else []
        progress = [supervisor.epochs, best.epoch, best.last_gain, *best.score]
        with atomic(self.path) as draft, draft.open("wb") as file:
            np.savez(file, *state, *earlier, run=self.run, progress=progress)

    def restore(self, supervisor: Supervisor) -> None:
        if not self.path.exists():
            return
        with np.load(self.path) as saved:
            if saved["run"] != self.run:
                raise InputError(f"{self.path} is from other data or settings; it cannot resume.")
            epochs, best_epoch, last_gain, *score = saved["progress"].tolist()
            arrays = [saved[f"arr_{number}"] for number in range(len(saved.files) - 2)]
        model = supervisor.model
        variables = [*model.variables, *model.optimizer.variables]
        for variable, array in zip(variables, arrays, strict=False):
            variable.assign(array)
        weights = arrays[len(variables) :] or (model.get_weights() if best_epoch >= 0 else None)
        supervisor.best = Best(int(best_epoch), tuple(score), weights, None, int(last_gain))
        supervisor.epochs, supervisor.averaged = int(epochs), True
