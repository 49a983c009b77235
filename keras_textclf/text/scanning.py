"""From code points to tokens, over a whole batch at once.

A batch is one flat array in which a zero ends each text. That zero is a token with hash 0 and
id 0, so every later array also has a zero after each text.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keras_textclf.text import accents
from keras_textclf.text.arrays import NUMPY, Array, ArrayOps, code_points
from keras_textclf.text.hashing import KeyIndex, weigh
from keras_textclf.text.identifiers import join_identifiers
from keras_textclf.text.unicode import DIGIT, IGNORED, KINDS, MARK, SPACE, WORD, word_folding

#: A language has accents if this share of its tokens have one.
_ACCENTED_SHARE = 0.01
#: In other text, an accented spelling is a word of its own if this many texts of a batch have it.
_ACCENTED_TEXTS = 5


def fold(xp: ArrayOps, folding: np.ndarray, codes: Array, *carried: Array) -> Sequence[Array]:
    """The folded and composed characters and their kinds, without the ignored ones.

    Each of `carried` has an entry for each code point, and comes back with those that are left.
    """
    entries = [xp.look_up(plane, codes) for plane in folding]
    if len(entries) == 1:
        entry = entries[0]
    else:
        entry = xp.reshape(xp.stack(entries, axis=1), [-1])
        codes = xp.reshape(xp.stack([codes] * len(entries), axis=1), [-1])
    change = entry // KINDS
    kinds = xp.narrow(entry - KINDS * change)
    folded = xp.compress(kinds != IGNORED, codes + change, kinds, *carried)
    if folding[0, accents.FIRST_ACCENT] % KINDS != MARK:  # It has no marks to look for.
        return folded
    return xp.if_any(folded[1] == MARK, lambda: _compose(xp, folded), lambda: list(folded))


def _compose(xp: ArrayOps, arrays: Sequence[Array]) -> list[Array]:
    """`accents.compose`, without the accents that are left over."""
    arrays = accents.compose(xp, arrays)
    is_accent = (arrays[0] >= accents.FIRST_ACCENT) & (arrays[0] <= accents.LAST_ACCENT)
    return list(xp.compress(~is_accent, *arrays))


@dataclass
class Tokens:
    """A batch's tokens. Each one's span of `chars` includes the spaces after it, which are 0.

    "Bare" means without accents.
    """

    # One entry for each character.
    chars: Array
    bare_chars: Array
    kinds: Array
    totals: Array  # The running sum of the bare characters' hash terms, from zero.
    # One entry for each token.
    starts: Array
    ends: Array
    hashes: Array
    bare_hashes: Array
    is_identifier: Array
    is_end: Array  # Whether it is the zero after a text.

    def known_hashes(self, xp: ArrayOps, index: KeyIndex) -> Array:
        """Each token's hash as it is spelled if `index` has that, and else its bare hash."""
        if self.hashes is self.bare_hashes:
            return self.hashes
        is_accented = self.hashes != self.bare_hashes

        def choose() -> list[Array]:
            places = xp.nonzero(is_accented)
            spelled, bare = xp.take(self.hashes, places), xp.take(self.bare_hashes, places)
            chosen = xp.where(index.find(xp, spelled, 0) > 0, spelled, bare)
            return [xp.put(self.hashes, places, chosen)]

        return xp.if_any(is_accented, choose, lambda: [self.hashes])[0]

    def training_hashes(self) -> np.ndarray:
        """The hashes to learn a vocabulary from. In a language that hardly has accents, `café`
        is counted as `cafe`, so that one word's examples are not split between two spellings."""
        places = np.flatnonzero(self.hashes != self.bare_hashes)
        if not 0 < len(places) < _ACCENTED_SHARE * len(self.hashes):
            return self.hashes
        texts = np.searchsorted(np.flatnonzero(self.is_end), places)
        pairs = np.unique(np.stack([self.hashes[places], texts]), axis=1)
        spellings, counts = np.unique(pairs[0], return_counts=True)
        rare = places[np.isin(self.hashes[places], spellings[counts < _ACCENTED_TEXTS])]
        return NUMPY.put(self.hashes, rare, self.bare_hashes[rare])

    def prefixes(self, xp: ArrayOps, length: int) -> Array:
        """The hash of each token's first `length` bare characters."""
        stops = xp.minimum(self.starts + length, self.ends)
        return xp.take(self.totals, stops) - xp.take(self.totals, self.starts)

    def strings(self, first: np.ndarray, last: np.ndarray | None = None) -> list[str]:
        """The spelling of these tokens, or of the runs from each of `first` to its `last`."""
        text = self.chars.astype("<i4").tobytes().decode("utf-32-le")
        ends = self.ends[first if last is None else last]
        spans = zip(self.starts[first].tolist(), ends.tolist(), strict=True)
        return [text[start:end].rstrip("\0").replace("\0", " ") for start, end in spans]


def starts_token(xp: ArrayOps, kinds: Array) -> Array:
    """Which characters start a token, before identifiers are joined."""
    in_word = kinds >= WORD
    return (kinds != SPACE) & ~(in_word & xp.shift(in_word))


def scan(xp: ArrayOps, folding: np.ndarray, codes: Array) -> Tokens:
    # A zero leads the batch while it is scanned, to own any leading spaces. It is not a token
    # of the result.
    chars, kinds = fold(xp, folding, xp.concat([np.zeros(1, np.int32), codes], axis=0))
    starts = xp.nonzero(starts_token(xp, kinds))
    if folding[0, ord("0")] % KINDS == DIGIT:
        starts, is_identifier = join_identifiers(xp, chars, kinds, starts)
    else:
        is_identifier = starts < 0
    offsets = xp.offsets(starts, xp.size(chars))[1:]
    bounds = xp.concat([starts[1:], [xp.size(chars)]], axis=0) - 1
    chars, kinds, starts, ends = chars[1:], kinds[1:], bounds[:-1], bounds[1:]

    may_be_accented = accents.may_be_accented(chars)

    def strip() -> list[Array]:
        """The bare characters, and what the accents add to each token's hash."""
        places, size = xp.nonzero(may_be_accented), xp.size(chars)
        letters = xp.take(chars, places)
        bare = accents.strip_accents(xp, letters)
        totals = xp.totals(weigh(xp, letters - bare, xp.take(offsets, places)))
        before = xp.take(totals, xp.count_below(places, bounds, size))
        return [xp.put(chars, places, bare), before[1:] - before[:-1]]

    def leave() -> list[Array]:
        return [chars, xp.long(xp.zeros_like(starts))]

    bare_chars, added = xp.if_any(may_be_accented, strip, leave)
    totals = xp.totals(weigh(xp, bare_chars, offsets))
    bounding_totals = xp.take(totals, bounds)
    bare_hashes = bounding_totals[1:] - bounding_totals[:-1]
    return Tokens(
        chars=chars,
        bare_chars=bare_chars,
        kinds=kinds,
        totals=totals,
        starts=starts,
        ends=ends,
        hashes=bare_hashes + added,
        bare_hashes=bare_hashes,
        is_identifier=is_identifier[1:],
        is_end=bare_hashes == 0,
    )


def count_tokens(texts: list[str]) -> np.ndarray:
    is_end = scan(NUMPY, word_folding(), code_points(texts)).is_end
    return NUMPY.spans(is_end)[1][: len(texts)]


def token_spans(text: str, folding: np.ndarray | None = None) -> list[tuple[int, int]]:
    """Where each token stands in `text`, with any accents and joiners that follow it."""
    folding = word_folding() if folding is None else folding
    codes = code_points([text.replace("\0", "\1")])
    _, kinds, origins = fold(NUMPY, folding, codes, np.arange(len(codes)))
    tokens = scan(NUMPY, folding, codes)
    visible = np.flatnonzero(kinds != SPACE)
    last = visible[np.searchsorted(visible, tokens.ends[:-1]) - 1]
    return list(zip(origins[tokens.starts[:-1]].tolist(), origins[last + 1].tolist(), strict=True))
