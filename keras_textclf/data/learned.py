"""Which rows a model has learned, so that a later `fit` does not validate on them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

#: One row in about this many is taken for learned though it was not. That costs a few validation
#: rows, and keeps the record from proving that any one text was trained on.
_BITS_PER_ROW = 16


@dataclass(frozen=True, eq=False)
class LearnedRows:
    """A Bloom filter with one hash for each `fit`, of the keys that near-duplicates share."""

    filters: tuple[np.ndarray, ...] = ()
    #: False for a model that learned rows of which there is no record. Any row may be one.
    complete: bool = True

    @property
    def is_empty(self) -> bool:
        return self.complete and not self.filters

    def has(self, keys: np.ndarray) -> np.ndarray:
        found = np.full(len(keys), not self.complete)
        for bits in self.filters:
            found |= bits[keys % len(bits)]
        return found

    def plus(self, keys: np.ndarray) -> Self:
        keys = keys[~self.has(keys)]
        if not len(keys):
            return self
        bits = np.zeros(_BITS_PER_ROW * len(keys) + 1, bool)
        bits[keys % len(bits)] = True
        return type(self)((*self.filters, bits), self.complete)

    def __or__(self, other: Self) -> Self:
        return type(self)((*self.filters, *other.filters), self.complete and other.complete)

    def to_array(self) -> np.ndarray:
        """As bytes: whether it is complete, the number of filters, their sizes, their bits."""
        header = np.array([self.complete, len(self.filters), *map(len, self.filters)], "<i8")
        bits = np.concatenate([np.zeros(0, bool), *self.filters])
        return np.concatenate([header.view(np.uint8), np.packbits(bits)])

    @classmethod
    def from_array(cls, array: np.ndarray | None) -> Self:
        if array is None:
            return cls(complete=False)
        complete, count = array[:16].view("<i8").tolist()
        sizes, packed = np.split(array[16:], [8 * count])
        filters = np.split(np.unpackbits(packed).astype(bool), np.cumsum(sizes.view("<i8")))
        return cls(tuple(filters[:count]), bool(complete))
