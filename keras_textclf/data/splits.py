"""Seeded, stratified splits that keep duplicates together and every label in training."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


def default_share(rows: int) -> float:
    """The share of this many rows to hold out: a tenth, and at most 5,000 of them."""
    return min(0.1, 5000 / rows)


def strata_of(cells: tuple[np.ndarray, np.ndarray], count: int) -> np.ndarray:
    """For each of `count` rows, a number for its rarest label, or 0 if it has none."""
    rows, columns = cells
    rarity = np.argsort(np.argsort(-np.bincount(columns), kind="stable"))
    strata = np.zeros(count, np.int64)
    np.maximum.at(strata, rows, rarity[columns] + 1)
    return strata


@dataclass
class Splitter:
    """Chooses rows to hold out. It gives their positions; all other rows are for training."""

    #: The row and the column of each label that a row has.
    cells: tuple[np.ndarray, np.ndarray]
    #: A number for each row, which duplicates share.
    groups: np.ndarray
    seed: int
    #: Which rows a model has learned already. They and their duplicates are never held out.
    learned: np.ndarray | None = None

    @cached_property
    def candidates(self) -> np.ndarray:
        """The rows that may be held out."""
        if self.learned is None:
            return np.arange(len(self.groups))
        return np.flatnonzero(~np.isin(self.groups, self.groups[self.learned]))

    def hold_out(self, count: int) -> np.ndarray:
        """About `count` rows. They may be none, on very little data."""
        count = min(count, len(self.candidates))
        if not count:
            return self.candidates[:0]
        return self._sparing_labels(
            self._places <= np.partition(self._places, count - 1)[count - 1]
        )

    def folds(self, count: int) -> list[np.ndarray]:
        """The rows for each of up to `count` rounds of cross-validation."""
        fold = (self._places * count).astype(int)
        folds = (self._sparing_labels(fold == number) for number in range(count))
        return [held for held in folds if len(held)]

    @cached_property
    def _places(self) -> np.ndarray:
        """A number in [0, 1) for each candidate, equal for duplicates and evenly spread within
        each label, so that any interval is a stratified sample."""
        random = np.random.default_rng(self.seed)
        _, firsts, groups = np.unique(
            self.groups[self.candidates], return_index=True, return_inverse=True
        )
        strata = strata_of(self.cells, len(self.groups))[self.candidates[firsts]]
        order = random.permutation(len(firsts))
        order = order[np.argsort(strata[order], kind="stable")]
        sizes = np.bincount(strata)
        ranks = np.empty(len(firsts), np.float64)
        ranks[order] = np.arange(len(firsts)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        return ((ranks + random.random(len(sizes))[strata]) / sizes[strata])[groups]

    def _sparing_labels(self, chosen: np.ndarray) -> np.ndarray:
        """The chosen candidates, less a row and its duplicates for each label that training
        would otherwise lack."""
        rows, columns = self.cells
        held = np.zeros(len(self.groups), bool)
        held[self.candidates[chosen]] = True
        for label in np.setdiff1d(columns[held[rows]], columns[~held[rows]]):
            held &= self.groups != self.groups[rows[columns == label][0]]
        return np.flatnonzero(held) if not held.all() else rows[:0]
