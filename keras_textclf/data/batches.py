"""Batches of rows of like length, so that little of the work is padding."""

import numpy as np

#: Rows are sorted by length within pools of this many batches, so batches differ between epochs.
_POOL = 64


def round_up(size: int, least: int, halves: bool = True) -> int:
    """The next power of two or, from 96 on, one and a half times one."""
    power = max(1 << (size - 1).bit_length(), least)
    return power * 3 // 4 if halves and power > 64 and size <= power * 3 // 4 else power


def few_widths(lengths: np.ndarray, worth: int) -> list[int]:
    """Widths to pad batches to where each costs a compilation, the narrowest first. One that
    would save these rows no more than `worth` tokens of padding is left out."""
    sizes, counts = np.unique(lengths, return_counts=True)
    rounded = np.array([round_up(size, 16) for size in sizes.tolist()])
    widths = [(int(sizes[-1]) + 9) // 8 * 8]  # With room for the two marks that WordPiece adds.
    for width in np.unique(rounded)[::-1].tolist():
        if counts[rounded <= width].sum() * (widths[0] - width) > worth:
            widths.insert(0, width)
    return widths


def training_batches(
    rows: np.ndarray, lengths: np.ndarray, size: int, random: np.random.Generator | None
) -> list[np.ndarray]:
    """One epoch: every one of `rows` once. Without `random`, in the order given."""
    if random is not None:
        rows = random.permutation(rows)
        for start in range(0, len(rows), _POOL * size):
            pool = rows[start : start + _POOL * size]
            pool[:] = pool[np.argsort(lengths[pool], kind="stable")]
    batches = [rows[start : start + size] for start in range(0, len(rows), size)]
    if random is not None:
        batches = [batches[i] for i in random.permutation(len(batches))]
    return batches


def sorted_batches(
    lengths: np.ndarray, tokens: int, static: bool, mixed: bool, most: int | None
) -> list[np.ndarray]:
    """Positions, longest first, in batches of at most `tokens` tokens, padding included.

    `static` batches come in few sizes, and `mixed` ones may hold any lengths.
    """
    order = np.argsort(-lengths, kind="stable")
    falling = -lengths[order]
    batches, start = [], 0
    while start < len(order):
        width = max(-int(falling[start]), 1)
        if static:
            end = start + round_up(max(tokens // (8 * round_up(width, 16)), 1), 1, halves=False)
        elif mixed:
            end = start + max(tokens // width, 1)
        else:  # A batch ends early where its rows would be one-third padding.
            shorter = int(np.searchsorted(falling, -(2 * width // 3), side="right"))
            end = start + max(min(tokens // width, max(shorter - start, 1024 // width, 2)), 1)
            # A text by itself has a graph of its own, which takes longer to trace than to run.
            if end == len(order) - 1 and (end + 1 - start) * width <= tokens:
                end += 1
        end = min(end, start + (most or len(order)))
        batches.append(order[start:end])
        start = end
    return batches


def distinct_ids(ids: np.ndarray, scratch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ids without repeats, and where each went. No sort: `scratch` has a slot for every id."""
    flat = ids.ravel().astype(np.intp)
    places = np.arange(flat.size, dtype=np.int32)
    scratch[flat] = places
    distinct = flat[scratch.take(flat) == places]
    scratch[distinct] = places[: len(distinct)]
    return distinct.astype(np.int32), scratch.take(flat).reshape(ids.shape)
