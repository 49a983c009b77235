"""A labelled set, the peers' tokenizer for it, and samples of it to time."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from keras_textclf import read_dataset
from tools.speed.settings import SETS, Shape, batch_size

#: Bucketing sorts this many batches by length at a time.
POOL = 24
_SPACED = re.compile(r"\w+|[^\w\s]")
_CHINESE = re.compile(r"[a-z0-9]+|\S")


class Rows(NamedTuple):
    texts: list[str]
    labels: list[str]

    def take(self, positions: np.ndarray) -> Self:
        return type(self)(*([column[i] for i in positions] for column in self))

    def head(self, count: int) -> Self:
        """The first `count` rows, from the start again if there are too few."""
        return self.take(np.arange(count) % len(self.texts))


@dataclass
class Data:
    """Both splits are shuffled, so their first rows are a random sample."""

    folder: Path
    shape: Shape
    train: Rows
    test: Rows

    @classmethod
    def read(cls, folder: Path, most: int | None) -> Self:
        splits = []
        for name in "train", "test":
            found = read_dataset(folder / f"{name}.csv.gz")
            order = np.random.default_rng(0).permutation(len(found))[:most]
            splits.append(Rows(found.texts, found.labels).take(order))
        return cls(folder, SETS[folder.name], *splits)

    @cached_property
    def names(self) -> np.ndarray:
        return np.unique(self.train.labels)

    def columns(self, labels: list[str]) -> np.ndarray:
        return np.searchsorted(self.names, labels)

    def tokens(self, text: str) -> list[str]:
        pattern = _CHINESE if self.shape.chinese else _SPACED
        return pattern.findall(text.lower())[: self.shape.tokens]

    def vocabulary(self) -> dict[str, int]:
        """Ids from 2 on, the commonest word first; 0 is padding and 1 is unknown."""
        counts: Counter[str] = Counter()
        for text in self.train.texts:
            counts.update(self.tokens(text))
        return {word: number for number, (word, _) in enumerate(counts.most_common(), 2)}

    def batches(self, model: str, count: int) -> Rows:
        """Rows for `count` batches with the lengths, and as little padding, as in a whole epoch.

        A small random sample would fill its few batches with unlike lengths. So this sorts a
        whole pool by length, and keeps evenly spaced batches of it.
        """
        size, pooled = batch_size(model), max(count, POOL)
        pool = self.train.head(pooled * size)
        lengths = [len(text if model == "charcnn" else self.tokens(text)) for text in pool.texts]
        batches = np.argsort(lengths, kind="stable").reshape(pooled, size)
        return pool.take(batches[((np.arange(count) + 0.5) * pooled / count).astype(int)].ravel())
