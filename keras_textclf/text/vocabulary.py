"""Counting hashes in bounded memory, and choosing how long a text may be."""

import numpy as np

PAD, UNKNOWN = 0, 1
RESERVED_KEYS = np.array([0, -1], np.int64)
_BUFFER = 4_000_000


class KeyCounter:
    """Counts keys exactly until there are `2 * limit` of them, then forgets the rarest."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.keys = self.counts = np.zeros(0, np.int64)
        self._pending: list[np.ndarray] = []
        self._size = 0

    def add(self, keys: np.ndarray) -> bool:
        """Count `keys`; true if that made the counter merge, and so perhaps forget some."""
        self._pending.append(keys.ravel())
        self._size += keys.size
        if self._size < _BUFFER:
            return False
        self._merge()
        return True

    def vocabulary(self, min_count: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Keys and counts by id: padding, unknown, then the commonest first."""
        self._merge()
        kept = np.flatnonzero((self.counts >= min_count) & ~np.isin(self.keys, RESERVED_KEYS))
        # A stable sort of 16-bit numbers is a radix sort. The few larger counts are sorted after.
        kept = kept[np.argsort(~np.minimum(self.counts[kept], 65535).astype("u2"), kind="stable")]
        top = kept[: np.count_nonzero(self.counts[kept] >= 65535)]
        top[:] = top[np.argsort(-self.counts[top], kind="stable")]
        kept = kept[: self.limit]
        return np.append(RESERVED_KEYS, self.keys[kept]), np.append([0, 0], self.counts[kept])

    def _merge(self) -> None:
        if not self._size:
            return
        keys, counts = np.unique(np.concatenate(self._pending), return_counts=True)
        self._pending, self._size = [], 0
        if len(self.keys):
            keys, counts = np.append(self.keys, keys), np.append(self.counts, counts)
            order = np.argsort(keys, kind="stable")
            keys = keys[order]
            firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
            keys, counts = keys[firsts], np.add.reduceat(counts[order], firsts)
        if len(keys) > 2 * self.limit:
            kept = np.sort(np.argpartition(-counts, 2 * self.limit)[: 2 * self.limit])
            keys, counts = keys[kept], counts[kept]
        self.keys, self.counts = keys, counts


def choose_max_length(lengths: np.ndarray, most: int = 1024, least: int = 64) -> int:
    """A quarter more than 99% of the texts need, as a multiple of 8."""
    needed = 1.25 * np.percentile(lengths, 99) if len(lengths) else 0
    return int(min(max(8 * np.ceil(needed / 8), least), most))
