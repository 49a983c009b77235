"""keras_textclf, through its public interface alone."""

from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np

import keras_textclf as ktc
from tools.speed.running import Measure, Meter, Run
from tools.speed.settings import MOST_CHARACTERS, MOST_TOKENS, NETWORKS, batch_size
from tools.speed.sides.base import Side


class Ours(Side):
    def build(self) -> None:
        name, options = self.run.model, {}
        if name in NETWORKS:
            length = MOST_CHARACTERS if name == "charcnn" else MOST_TOKENS
            options = NETWORKS[name] | {"max_length": length}
        self.model = getattr(ktc, f"build_{name}")(*self.run.train, seed=self.run.seed, **options)

    def fit(self, after_epoch: Callable[[], None]) -> None:
        callback = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: after_epoch())
        self._fit(callbacks=[callback])

    def _fit(self, **options: object) -> None:
        # The linear peers learn every row, as fastText does. The networks' peers do not.
        if self.run.model in NETWORKS:
            options |= {"batch_size": batch_size(self.run.model), "refit": False}
        self.model.fit(verbose=0, **options)

    def classify(self, texts: list[str]) -> list[str]:
        return self.model.classify(texts)

    def save_weights(self, path: Path) -> None:
        np.savez(path, *self.model.get_weights())

    def load_weights(self, path: Path) -> None:
        with np.load(path) as saved:
            self.model.set_weights(list(saved.values()))

    @classmethod
    def time_first_epoch(cls, run: Run) -> Measure:
        run.train  # noqa: B018, reading the file is not timed
        meter, side = Meter(), cls(run)
        side.build()
        side._fit(epochs=1)
        return meter.read()
