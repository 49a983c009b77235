"""Counting hashes, and the texts that have them, in bounded memory."""

import numpy as np

from keras_textclf.text.hashing import MIX

PAD, UNKNOWN = 0, 1
RESERVED_KEYS = np.array([0, -1], np.int64)
#: A word is spelled out in a model's file only if this many different texts have it.
WORD_TEXTS = 2
#: An identifier has features only if this many different texts have it.
IDENTIFIER_TEXTS = 6
_BUFFER = 4_000_000
_UINT16_MAX = 65535
_KEY_BITS, _TEXT_BITS = 48, 16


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

    def counted(self) -> tuple[np.ndarray, np.ndarray]:
        """The keys, sorted, and their counts."""
        self._merge()
        return self.keys, self.counts

    def vocabulary(self, min_count: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Keys and counts by id: padding, unknown, then the commonest first."""
        self._merge()
        kept = np.flatnonzero((self.counts >= min_count) & ~np.isin(self.keys, RESERVED_KEYS))
        # A stable sort of 16-bit numbers is a radix sort. The few larger counts are sorted after.
        shortfalls = np.maximum(_UINT16_MAX - self.counts[kept], 0).astype(np.uint16)
        kept = kept[np.argsort(shortfalls, kind="stable")]
        top = kept[: np.count_nonzero(shortfalls == 0)]
        top[:] = top[np.argsort(-self.counts[top], kind="stable")]
        kept = kept[: self.limit]
        return np.append(RESERVED_KEYS, self.keys[kept]), np.append([0, 0], self.counts[kept])

    def _merge(self) -> None:
        if not self._size:
            return
        keys, counts = np.unique(np.concatenate(self._pending), return_counts=True)
        self._pending, self._size = [], 0
        self.add_counts(keys, counts)

    def add_counts(self, keys: np.ndarray, counts: np.ndarray) -> None:
        """Count each of `keys`, which are sorted and distinct, this many times."""
        if len(self.keys):
            keys, counts = np.append(self.keys, keys), np.append(self.counts, counts)
            order = np.argsort(keys, kind="stable")
            keys = keys[order]
            firsts = np.flatnonzero(_is_first(keys))
            keys, counts = keys[firsts], np.add.reduceat(counts[order], firsts)
        if len(keys) > 2 * self.limit:
            kept = np.sort(np.argpartition(-counts, 2 * self.limit)[: 2 * self.limit])
            keys, counts = keys[kept], counts[kept]
        self.keys, self.counts = keys, counts


class TextCounter:
    """Finds the keys that at least `enough` different texts have. A repeated text counts once.

    Past `limit` undecided keys it forgets some, and so can miss a key. A key and a text are held as
    one number, the hash of the key above that of the text, which takes one sort in place to count.
    """

    def __init__(self, enough: int, limit: int) -> None:
        self.enough, self.limit = enough, limit
        self._common = np.zeros(0, np.int64)
        self._pairs = [np.zeros(0, np.int64)]
        self._size = 0

    def add(self, keys: np.ndarray, texts: np.ndarray) -> None:
        """`texts` has the hash of the text in which each of `keys` was seen."""
        undecided = ~self._is_common(keys)
        text_bits = _top_bits(texts[undecided], _TEXT_BITS) % (1 << _TEXT_BITS)
        self._pairs.append(_top_bits(keys[undecided], _KEY_BITS) << _TEXT_BITS | text_bits)
        self._size += len(text_bits)
        if self._size > max(len(self._pairs[0]), _BUFFER // 100):
            self._merge()

    def is_common(self, keys: np.ndarray) -> np.ndarray:
        self._merge()
        return self._is_common(keys)

    def _is_common(self, keys: np.ndarray) -> np.ndarray:
        if not len(self._common):
            return np.zeros(len(keys), bool)
        keys = _top_bits(keys, _KEY_BITS)
        return self._common.take(np.searchsorted(self._common, keys), mode="clip") == keys

    def _merge(self) -> None:
        pairs, self._pairs = np.concatenate(self._pairs), []
        pairs.sort()
        pairs = pairs[_is_first(pairs)]
        firsts = np.flatnonzero(_is_first(pairs >> _TEXT_BITS))
        counts = np.diff(firsts, append=len(pairs))
        is_common = counts >= self.enough
        self._common = np.sort(np.append(self._common, pairs[firsts[is_common]] >> _TEXT_BITS))
        # Forgetting at random would set back the keys that are nearly there.
        kept, room = np.zeros_like(is_common), self.enough * self.limit
        for count in range(self.enough - 1, 0, -1):
            chosen = np.flatnonzero(counts == count)[: room // count]
            kept[chosen] = True
            room -= count * len(chosen)
        self._pairs, self._size = [pairs[np.repeat(kept, counts)]], 0


def _top_bits(hashes: np.ndarray, count: int) -> np.ndarray:
    return hashes * MIX >> (64 - count)


def _is_first(keys: np.ndarray) -> np.ndarray:
    """Which of the sorted keys differ from the one before."""
    return np.append(True, keys[1:] != keys[:-1])[: len(keys)]


def text_hashes(keys: np.ndarray) -> np.ndarray:
    """For each token, a hash of its text's tokens in any order. A zero ends each text."""
    sizes = np.diff(np.flatnonzero(keys == 0), prepend=-1)
    mixed = keys * MIX
    mixed ^= mixed >> 29
    return np.repeat(np.add.reduceat(mixed, np.cumsum(sizes) - sizes), sizes)


class VocabularyCounter:
    """Counts the keys of a vocabulary, and leaves out the identifiers that few texts have."""

    def __init__(self, limit: int) -> None:
        self._keys, self._identifiers = KeyCounter(limit), KeyCounter(limit)
        self._texts = TextCounter(IDENTIFIER_TEXTS, limit)

    def add(self, keys: np.ndarray, identifiers: np.ndarray, texts: np.ndarray) -> bool:
        """Count `keys`, and apart from them `identifiers`, each seen in the text with its hash
        in `texts`. True if that made a counter merge, and so perhaps forget some keys."""
        self._texts.add(identifiers, texts)
        merged = [self._keys.add(keys), self._identifiers.add(identifiers)]
        return any(merged)

    def held_keys(self) -> np.ndarray:
        """The keys that have not been forgotten."""
        return np.append(self._keys.counted()[0], self._identifiers.counted()[0])

    def vocabulary(self, min_count: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Keys and counts by id: padding, unknown, then the commonest first."""
        keys, counts = self._identifiers.counted()
        common = self._texts.is_common(keys)
        self._keys.add_counts(keys[common], counts[common])
        return self._keys.vocabulary(min_count)
