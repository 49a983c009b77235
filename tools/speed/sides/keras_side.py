"""What our side and stock Keras share: timing the steps of `fit`, and calling a SavedModel."""

import time
from pathlib import Path
from typing import Any

import keras

from tools.speed.data import Rows
from tools.speed.sides.base import Side


class Stopwatch(keras.callbacks.Callback):
    """From the start of the first step to the end of the last."""

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if batch == 0:
            self.start = time.perf_counter()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        float(logs["loss"])  # JAX returns before the step is done.
        self.seconds = time.perf_counter() - self.start


class KerasSide(Side):
    def fit(self, rows: Rows, **options: Any) -> None:
        raise NotImplementedError

    def write_saved_model(self) -> Path:
        raise NotImplementedError

    def train(self, rows: Rows) -> float:
        stopwatch = Stopwatch()
        self.fit(rows, epochs=1, verbose=0, callbacks=[stopwatch])
        return stopwatch.seconds

    def first_fit(self, rows: Rows) -> None:
        self.train(rows)

    def open_saved_model(self) -> None:
        import tensorflow as tf

        self.folder = self.write_saved_model()
        self.loaded, self.constant = tf.saved_model.load(str(self.folder)), tf.constant

    def serve(self, requests: list[list[str]]) -> None:
        signature = self.loaded.signatures["serving_default"]
        for texts in requests:
            for output in signature(text=self.constant(texts)).values():
                output.numpy()

    def release(self) -> None:
        self.model = self.loaded = self.lite = None
        keras.backend.clear_session(free_memory=False)
        super().release()
