"""From code points to tokens, over a whole batch at once.

A batch is one flat array in which a zero ends each text. That zero is a token with hash 0 and
id 0, so every later array also has a zero after each text.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keras_textclf.text.arrays import NUMPY, Array, ArrayOps, code_points
from keras_textclf.text.hashing import weigh
from keras_textclf.text.unicode import IGNORED, SINGLE, SPACE, WORD, word_table


class Rows(NamedTuple):
    """Rows of unequal length inside `values`, each followed by an entry of zeros."""

    values: Array
    starts: Array
    lengths: Array

    @classmethod
    def split(cls, xp: ArrayOps, values: Array, is_end: Array) -> "Rows":
        ends = xp.nonzero(is_end)
        starts = xp.shift(ends + 1)
        return cls(values, starts, ends - starts)

    def pad(self, xp: ArrayOps, max_length: int) -> Array:
        """[rows, width, ...], cut at `max_length`, zeros on the right, at least 1 wide."""
        width = xp.maximum(xp.minimum(xp.max(self.lengths, axis=0), max_length), 1)
        steps = xp.minimum(xp.arange(width), self.lengths[:, None])
        return xp.take(self.values, self.starts[:, None] + steps)


def fold(xp: ArrayOps, table: np.ndarray, codes: Array) -> tuple[Array, Array]:
    """The folded characters and their classes, without the ignored ones."""
    entries = [xp.look_up(plane, codes) for plane in table]
    if len(entries) == 1:
        entry = entries[0]
    else:
        entry = xp.reshape(xp.stack(entries, axis=1), [-1])
        codes = xp.reshape(xp.stack([codes] * len(entries), axis=1), [-1])
    change = entry // 4
    kinds = entry - 4 * change
    chars, kinds = xp.compress(kinds != IGNORED, codes + change, kinds)
    return chars, kinds


@dataclass
class Tokens:
    """A batch's tokens. Each one's span of `chars` includes the spaces after it, which are 0."""

    chars: Array
    starts: Array
    ends: Array
    offsets: Array  # Of each character within its token.
    totals: Array  # Running sum of the characters' hash terms.
    hashes: Array

    def prefixes(self, xp: ArrayOps, length: int) -> Array:
        """The hash of each token's first `length` characters."""
        return _between(xp, self.totals, self.starts, xp.minimum(self.starts + length, self.ends))

    def strings(self, which: np.ndarray) -> list[str]:
        text = self.chars.astype("<i4").tobytes().decode("utf-32-le")
        spans = zip(self.starts[which].tolist(), self.ends[which].tolist(), strict=True)
        return [text[start:end].rstrip("\0") for start, end in spans]


def _between(xp: ArrayOps, totals: Array, starts: Array, ends: Array) -> Array:
    return xp.take(totals, ends) - xp.take(totals, starts)


def scan(xp: ArrayOps, table: np.ndarray, codes: Array) -> Tokens:
    # A zero leads the batch while it is scanned, to own any leading spaces and to start the
    # running sum. It is not a token of the result.
    chars, kinds = fold(xp, table, xp.concat([np.zeros(1, np.int32), codes], axis=0))
    first = (kinds == SINGLE) | ((kinds == WORD) & (xp.shift(kinds) != WORD))
    starts, offsets = xp.runs(first)
    totals = xp.cumsum(weigh(xp, chars, offsets))
    bounds = xp.concat([starts[1:], [xp.size(chars)]], axis=0) - 1
    starts, ends = bounds[:-1], bounds[1:]
    return Tokens(chars[1:], starts, ends, offsets[1:], totals, _between(xp, totals, starts, ends))


def count_tokens(texts: list[str]) -> np.ndarray:
    hashes = scan(NUMPY, word_table(), code_points(texts)).hashes
    return Rows.split(NUMPY, hashes, hashes == 0).lengths[: len(texts)]


def token_spans(text: str) -> list[tuple[int, int]]:
    """Where each token stands in `text`, with any accents and joiners that follow it."""
    codes = code_points([text.replace("\0", "\1")])
    kinds = word_table()[0, codes] % 4
    origins = np.flatnonzero(kinds != IGNORED)
    starts = scan(NUMPY, word_table(), codes).starts
    stops = np.union1d(origins[starts], np.flatnonzero(kinds == SPACE))
    starts = origins[starts[:-1]]
    ends = stops[np.searchsorted(stops, starts, side="right")]
    return list(zip(starts.tolist(), ends.tolist(), strict=True))
