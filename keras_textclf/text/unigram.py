"""SentencePiece's Unigram model (Kudo 2018), the tokenizer of XLM-RoBERTa."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from keras_textclf.text.arrays import Array, ArrayOps
from keras_textclf.text.hashing import prefix_hashes
from keras_textclf.text.matching import room_left, walk
from keras_textclf.text.normalizing import (
    WHITE_SPACE,
    Normalizer,
    NormalizingFeaturizer,
    cut_runs,
    start_with,
)
from keras_textclf.text.piece_lists import SpecialIds, hash_pieces
from keras_textclf.text.ragged import Ragged

#: Stands for the space before a word.
WORD_START = "▁"
#: A stretch in which pieces overlap without a break is cut after this many characters.
_LONGEST_STRETCH = 256
#: Scores are integers of this scale, so that every runtime adds them up and breaks ties alike.
_SCALE = 1 << 24
#: How much less likely than the rarest piece an unknown character is, as a logarithm.
_UNKNOWN_PENALTY = 10
#: More than any piece's length, which is kept in the low bits of a total.
_LENGTHS = 128


@dataclass(eq=False)
class UnigramFeaturizer(NormalizingFeaturizer):
    """Cuts each word into its likeliest pieces.

    Text is read backwards, and a key is the hash of a reversed piece: of two equally likely
    cuts, the `tokenizers` library takes the one with the longer last piece.
    """

    #: Each piece's log probability, times `_SCALE`.
    scores: np.ndarray
    longest_piece: int

    @classmethod
    def of(
        cls,
        vocabulary: Sequence[str],
        scores: Sequence[float],
        special: SpecialIds,
        normalizer: Normalizer,
    ) -> Self:
        def replace(char: str) -> str:
            return "".join(WORD_START if c in WHITE_SPACE else c for c in normalizer.replace(char))

        folding, spellings = normalizer._replace(replace=replace).arrays()
        keys, longest = hash_pieces([piece[::-1] for piece in vocabulary])
        keys[special.all] = -1
        logarithms = np.array(scores)
        logarithms[special.unknown] = logarithms.min() - _UNKNOWN_PENALTY
        scaled = np.round(np.maximum(logarithms * _SCALE, 1 - 2**31)).astype(np.int32)
        return cls(0, folding, keys, *special.marks, spellings, scaled, longest)

    @property
    def required_ids(self) -> np.ndarray:
        """A lost piece is spelled with shorter ones, so ASCII's single characters stay."""
        is_letter = np.isin(self.keys, [*range(128), ord(WORD_START)])
        return np.union1d(super().required_ids, np.flatnonzero(is_letter))

    def select(self, ids: np.ndarray) -> Self:
        return dataclasses.replace(super().select(ids), scores=self.scores[ids])

    def _encode(self, xp: ArrayOps, codes: Array) -> Ragged:
        space = ord(WORD_START)
        chars = start_with(xp, self._normalize(xp, codes), space)
        has_no_word = (xp.following(chars) == space) | (xp.following(chars) == 0)
        (chars,) = xp.compress((chars != space) | ~has_no_word, chars)
        # `walk` always stops at the last position, so that is one more end.
        chars = xp.concat([_reverse(xp, chars), np.zeros(1, np.int32)], axis=0)

        lattice, starts_stretch = self._lattice(xp, chars)
        lengths = self._best_lengths(xp, lattice, starts_stretch)
        best = xp.arange(xp.size(chars)) * self.longest_piece + lengths - 1
        ids = xp.where(chars == 0, 0, xp.take(xp.reshape(lattice, [-1]), best))
        (ids,) = xp.compress(walk(xp, starts_stretch, lengths, _LONGEST_STRETCH), ids)

        ids = _reverse(xp, ids)[1:]
        (ids,) = xp.compress((ids != self.unknown) | (xp.shift(ids) != self.unknown), ids)
        return Ragged.split(xp, ids, ids == 0)

    def _lattice(self, xp: ArrayOps, chars: Array) -> tuple[Array, Array]:
        """[n, longest piece]: the piece of 1, 2, ... characters from each position on, or zero.

        Also the positions that no piece reaches across, between which each stretch is cut by
        itself. That makes Chinese, which has no spaces, take few steps.
        """
        sizes = xp.arange(self.longest_piece) + 1
        ids = xp.index(self.index.find(xp, prefix_hashes(xp, chars, self.longest_piece), 0))
        starts_word = (chars == 0) | (xp.shift(chars) == 0) | (xp.shift(chars) == ord(WORD_START))
        fits = (ids > 0) & (sizes <= room_left(xp, starts_word)[:, None])
        longest = xp.max(xp.where(fits, sizes, 0), axis=1)
        before = xp.maximum(xp.arange(xp.size(chars))[:, None] - sizes, 0)
        is_crossed = xp.max(xp.take(longest, before) - sizes, axis=1) > 0
        starts_stretch = cut_runs(xp, ~is_crossed, _LONGEST_STRETCH)
        fits = fits & (sizes <= room_left(xp, starts_stretch)[:, None])
        return xp.where(fits, ids, xp.where(sizes == 1, self.unknown, 0)), starts_stretch

    def _best_lengths(self, xp: ArrayOps, lattice: Array, first: Array) -> Array:
        """For each position, the length of the first piece on the best way to its stretch's end.

        This is Viterbi's algorithm, one character at a time in all stretches at once.
        """
        sizes, room = xp.arange(self.longest_piece) + 1, room_left(xp, first)
        # Every way earns the same for its characters, which makes all totals positive.
        bonus = np.arange(1, self.longest_piece + 1, dtype=np.int64) * (2**31 * _LENGTHS + 1)

        def step(places: Array, best: Array) -> tuple[Array, Array]:
            pieces, left = xp.take(lattice, places), xp.take(room, places)[:, None]
            rest = xp.take(best, places[:, None] + xp.minimum(sizes, left - 1))
            rest = xp.where(sizes < left, rest - xp.mod(rest, _LENGTHS), 0)
            totals = xp.long(xp.take(self.scores, pieces)) * _LENGTHS + bonus + rest
            best = xp.put(best, places, xp.max(xp.where(pieces > 0, totals, 0), axis=1))
            return xp.compress(~xp.take(first, places), places - 1)[0], best

        best = xp.while_active(step, xp.nonzero(room == 1), xp.long(xp.zeros_like(room)))
        return xp.index(xp.mod(best, _LENGTHS))


def _reverse(xp: ArrayOps, values: Array) -> Array:
    size = xp.size(values)
    return xp.take(values, size - 1 - xp.arange(size))
