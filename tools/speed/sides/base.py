"""What every side offers the benchmark."""

import ctypes
import gc
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tools.speed.data import Data


class Side:
    """Holds one model at a time. A call is timed whole, unless it returns its own seconds."""

    def __init__(self, data: Data, scratch: Path) -> None:
        self.data, self.scratch = data, scratch
        self.model: Any = None

    def build(self, name: str) -> None:
        """Make the model, with the vocabulary of the whole set."""
        raise NotImplementedError

    def finish(self, name: str) -> None:
        """Go from the raw training texts to a trained model."""
        raise NotImplementedError

    def labels(self, texts: list[str]) -> Sequence[str]:
        raise NotImplementedError

    def prepare_to_classify(self, texts: list[str]) -> None:
        """Choose whatever settings are fastest for these texts."""

    def classify(self, texts: list[str]) -> None:
        self.labels(texts)

    def accuracy(self) -> float:
        texts, labels = self.data.test
        return 100 * float(np.mean(np.asarray(self.labels(texts)) == np.asarray(labels)))

    def release(self) -> None:
        """Give the last model's memory back, so that it counts little toward the next peak."""
        self.model = None
        gc.collect()
        with suppress(OSError, AttributeError):  # Only glibc needs asking.
            ctypes.CDLL("libc.so.6").malloc_trim(0)
