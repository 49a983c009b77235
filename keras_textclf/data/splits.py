"""Seeded, stratified splits that keep duplicates together and every label in training."""

import numpy as np


def default_share(rows: int) -> float:
    """The share of this many rows to hold out: a tenth, and at most 5,000 of them."""
    return min(0.1, 5000 / rows)


def label_counts(targets: np.ndarray, labels: int) -> np.ndarray:
    return np.bincount(targets, minlength=labels) if targets.ndim == 1 else targets.sum(axis=0)


def _strata(targets: np.ndarray) -> np.ndarray:
    """Each row's label; for multi-label rows the rarest, or -1 if there is none."""
    if targets.ndim == 1:
        return targets
    by_rarity = np.argsort(targets.sum(axis=0), kind="stable")
    return np.where(targets.any(axis=1), by_rarity[targets[:, by_rarity].argmax(axis=1)], -1)


def positions(targets: np.ndarray, keys: np.ndarray, seed: int) -> np.ndarray:
    """A number in [0, 1) for each row, equal for equal keys and evenly spread within each label,
    so that any interval is a stratified sample."""
    random = np.random.default_rng(seed)
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    strata = _strata(targets)[firsts] + 1
    order = random.permutation(len(firsts))
    order = order[np.argsort(strata[order], kind="stable")]
    sizes = np.bincount(strata)
    ranks = np.empty(len(firsts), np.float64)
    ranks[order] = np.arange(len(firsts)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ((ranks + random.random(len(sizes))[strata]) / sizes[strata])[groups]


def hold_out(
    targets: np.ndarray, keys: np.ndarray, share: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The training rows and the held-out rows. The latter may be none, on very little data."""
    held = np.zeros(len(targets), bool)
    if share > 0:
        places = positions(targets, keys, seed)
        last = max(round(share * len(places)), 1) - 1
        held = places <= np.partition(places, last)[last]
        held = _spare_labels(held, targets, keys)
    return np.flatnonzero(~held), np.flatnonzero(held)


def folds(
    targets: np.ndarray, keys: np.ndarray, count: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Training and held-out rows for each of `count` rounds of cross-validation."""
    fold = (positions(targets, keys, seed) * count).astype(int)
    masks = [_spare_labels(fold == number, targets, keys) for number in range(count)]
    return [(np.flatnonzero(~held), np.flatnonzero(held)) for held in masks]


def _spare_labels(held: np.ndarray, targets: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Give a held-out row back, with its duplicates, for each label that training would lack."""
    labels = targets.max() + 1 if targets.ndim == 1 else targets.shape[1]
    lacking = (label_counts(targets[~held], labels) == 0) & (label_counts(targets, labels) > 0)
    for label in np.flatnonzero(lacking):
        has_label = targets == label if targets.ndim == 1 else targets[:, label] > 0
        held = held & (keys != keys[has_label.argmax()])
    return held if not held.all() else ~held
