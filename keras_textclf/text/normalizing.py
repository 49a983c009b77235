"""The normalising that BPE and Unigram tokenizers do before they cut a text."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from keras_textclf.text import accents
from keras_textclf.text.arrays import Array, ArrayOps
from keras_textclf.text.pieces import PieceFeaturizer
from keras_textclf.text.unicode import CODE_POINTS

#: What the `tokenizers` library counts as white space. Python's `isspace` has four more.
WHITE_SPACE = frozenset(filter(str.isspace, map(chr, range(0x3001)))) - set("\x1c\x1d\x1e\x1f")


class Normalizer(NamedTuple):
    #: What each character becomes.
    replace: Callable[[str], str] = str
    #: Whether a letter and the marks after it first become one character.
    composes: bool = False

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """A `NormalizingFeaturizer`'s `folding` and `spellings`."""
        folding = np.zeros((2, CODE_POINTS), np.int32)
        spellings, places = [1, 0], {"": 1}
        for code in chain(
            range(1, 0xD800), range(0xE000, 0x30000)
        ):  # Later planes stay as they are.
            if (spelling := self.replace(chr(code))) != chr(code):
                if spelling not in places:
                    places[spelling] = len(spellings)
                    spellings += [len(spelling), *map(ord, spelling)]
                folding[0, code] = places[spelling]
        folding[0, 0xD800:0xE000] = places[""]
        folding[1, [ord(mark) for mark in accents.composing_marks()]] = self.composes
        return folding, np.array(spellings, np.int32)


@dataclass(eq=False)
class NormalizingFeaturizer(PieceFeaturizer):
    """Plane 0 of `folding` says where in `spellings` a code point's replacement is, and is zero if
    it stays as it is. Plane 1 flags the marks that compose with the letter before them."""

    #: Each replacement's length, then its code points.
    spellings: np.ndarray

    def _normalize(self, xp: ArrayOps, codes: Array) -> Array:
        chars = codes
        if self.folding[1].any():
            is_mark = xp.look_up(self.folding[1], codes) > 0
            (chars,) = xp.if_any(
                is_mark, lambda: list(accents.compose(xp, [codes])), lambda: [codes]
            )
        places = xp.look_up(self.folding[0], chars)
        sources, offsets = repeat(xp, xp.take(self.spellings, places))
        places = xp.take(places, sources)
        spelled = xp.take(self.spellings, places + offsets + 1)
        return xp.where(places > 0, spelled, xp.take(chars, sources))


def repeat(xp: ArrayOps, counts: Array) -> tuple[Array, Array]:
    """Each position, as many times as its count says, and which of its copies each one is."""
    positions = xp.nonzero(counts > 0)
    bounds = xp.totals(xp.take(counts, positions))
    starts, size = bounds[:-1], bounds[-1]
    owners = xp.cumsum(xp.index(xp.mark(starts, size))) - 1
    return xp.take(positions, owners), xp.arange(size) - xp.take(starts, owners)


def start_with(xp: ArrayOps, chars: Array, space: int) -> Array:
    """With `space` before each text that is not empty and does not start with it."""
    lacks = (xp.shift(chars) == 0) & (chars != 0) & (chars != space)
    sources, offsets = repeat(xp, xp.index(lacks) + 1)
    return xp.where(xp.take(lacks, sources) & (offsets == 0), space, xp.take(chars, sources))


def cut_runs(xp: ArrayOps, first: Array, most: int) -> Array:
    """`first`, and also true wherever a run would otherwise grow longer than `most`."""
    return xp.mod(xp.offsets(xp.nonzero(first), xp.size(first)), most) == 0
