"""Words are 64-bit hashes of their code points; an index turns hashes into ids."""

import hashlib
from functools import cached_property

import numpy as np

from keras_textclf.text.arrays import NUMPY, Array, ArrayOps

# Saved models depend on these numbers. The first weight is 1, so that a character's hash is its
# code point, and a run of Han tokens hashes like the word that they spell.
_RANDOM = np.frombuffer(hashlib.shake_128(b"keras_textclf").digest(8 * 130), "<i8") | 1
WEIGHTS = np.concatenate([[1], _RANDOM[:127]])
MIX, SALT = (int(number) for number in _RANDOM[-2:])


def weigh(xp: ArrayOps, values: Array, offsets: Array) -> Array:
    """Each value's term in the hash of a run, given its offset in the run."""
    return xp.long(values) * xp.take(WEIGHTS, xp.minimum(offsets, len(WEIGHTS) - 1))


def prefix_hashes(xp: ArrayOps, values: Array, width: int) -> Array:
    """[n, width]: the hash of the 1, 2, ... values from each position on."""
    size = xp.size(values)
    window = xp.minimum(xp.arange(size)[:, None] + xp.arange(width), size - 1)
    return xp.cumsum(xp.take(xp.long(values), window) * WEIGHTS[:width], axis=1)


def hash_runs(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The hash of each of the consecutive runs of `values`."""
    starts = np.cumsum(lengths) - lengths
    offsets = np.arange(len(values)) - np.repeat(starts, lengths)
    totals = NUMPY.totals(weigh(NUMPY, values, offsets))
    return totals[starts + lengths] - totals[starts]


class KeyIndex:
    """Finds a key's position in `keys` with two probes (cuckoo hashing), in any runtime."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = keys

    def find(self, xp: ArrayOps, hashes: Array, default: int) -> Array:
        found: Array = default
        for slots in self._slots:
            ids = xp.take(slots, xp.mod(hashes, len(slots)))
            found = xp.choose(xp.take(self.keys, ids) == hashes, ids, found)
        return found

    @cached_property
    def _slots(self) -> list[np.ndarray]:
        ids = np.unique(self.keys, return_index=True)[1].astype(np.int32)
        size = int(1.2 * len(ids)) | 1
        while (slots := self._place(ids, size)) is None:
            size = int(1.05 * size + 2) | 1
        return np.split(np.maximum(slots, 0), [size])

    def _place(self, pending: np.ndarray, size: int) -> np.ndarray | None:
        """Every key takes one of its two slots, and whoever is pushed out tries their other."""
        slots = np.full(2 * size + 2, -1, np.int32)
        for turn in range(300):
            keys = self.keys[pending]
            places = size + keys % (size + 2) if turn % 2 else keys % size
            evicted = slots[places]
            slots[places] = pending
            won = slots[places] == pending
            pending = np.concatenate([pending[~won], evicted[won & (evicted >= 0)]])
            if not len(pending):
                return slots
        return None
