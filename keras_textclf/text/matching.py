"""Greedy longest match against a vocabulary, for WordPiece and for Chinese words."""

from keras_textclf.text.arrays import Array, ArrayOps
from keras_textclf.text.hashing import KeyIndex


def longest_match(xp: ArrayOps, index: KeyIndex, hashes: Array, room: Array) -> tuple[Array, Array]:
    """For each position, the length and id of its longest known prefix; zeros if it has none.

    `hashes[i, n]` is the hash of the n + 1 units from i on, of which only `room[i]` may be used.
    """
    width = hashes.shape[1]
    ids = xp.index(index.find(xp, hashes, 0))
    sizes = xp.arange(width) + 1
    fits = (ids > 0) & (sizes <= room[:, None])
    lengths = xp.max(xp.where(fits, sizes, 0), axis=1)
    best = xp.arange(xp.size(room)) * width + xp.maximum(lengths, 1) - 1
    return lengths, xp.where(lengths > 0, xp.take(xp.reshape(ids, [-1]), best), 0)


def room_left(xp: ArrayOps, first: Array) -> Array:
    """How many units remain in each unit's run, itself included."""
    starts = xp.nonzero(first)
    ends = xp.concat([starts[1:], [xp.size(first)]], axis=0)
    return xp.take(ends, xp.cumsum(xp.index(first)) - 1) - xp.arange(xp.size(first))


def walk(xp: ArrayOps, first: Array, steps: Array, most: int) -> Array:
    """Which positions a reader stops at, who sets off from each `first` and makes at least
    `most` steps, of `steps[i]` from position i. Each round doubles the distance covered."""
    size = xp.size(first)
    jump = xp.minimum(xp.arange(size) + xp.maximum(steps, 1), size - 1)
    reached = first
    for _ in range(most.bit_length()):
        reached = reached | xp.mark(xp.take(jump, xp.nonzero(reached)), size)
        jump = xp.take(jump, jump)
    return reached
