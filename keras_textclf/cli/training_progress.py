"""How training is going. Importing this imports Keras."""

import sys
from time import monotonic
from typing import Any

import keras

from keras_textclf.training.forecast import duration

_BAR_WIDTH, _REDRAW_SECONDS = 24, 0.2


class TrainingProgress(keras.callbacks.ProgbarLogger):
    """Takes the place of Keras's own: a bar in a terminal, and elsewhere a line for each epoch."""

    def __init__(self, stops_early: bool) -> None:
        super().__init__()
        self._stops_early, self._is_live = stops_early, sys.stderr.isatty()
        self._scores, self._drawn = "", 0.0

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch, self._began = epoch + 1, monotonic()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        now = monotonic()
        if batch == 0:  # The first step may have compiled the model.
            self._began = now
        elif self._is_live and now - self._drawn > _REDRAW_SECONDS:
            self._drawn, steps = now, self.params["steps"]
            later = 0 if self._stops_early else (self.params["epochs"] - self._epoch) * steps
            left = duration((now - self._began) / batch * (steps - batch - 1 + later))
            filled = _BAR_WIDTH * (batch + 1) // steps
            bar = "#" * filled + "-" * (_BAR_WIDTH - filled)
            scope = " of it" if self._stops_early else ""
            self._show(f"[{bar}] {left} left{scope}{self._scores}", end="")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._scores = (
            f", held-out accuracy {logs['val_accuracy']:.1%}" if "val_accuracy" in logs else ""
        )
        self._show(f"loss {logs['loss']:.3f}{self._scores}", end="" if self._is_live else "\n")

    def on_train_end(self, logs: Any = None) -> None:
        if self._is_live:
            print(file=sys.stderr)

    def _show(self, text: str, end: str) -> None:
        erase = "\r\x1b[K" if self._is_live else ""
        total = "" if self._stops_early else f"/{self.params['epochs']}"
        print(f"{erase}Epoch {self._epoch}{total}: {text}", end=end, file=sys.stderr, flush=True)
