"""Byte-level BPE (Radford et al. 2019), the tokenizer of RoBERTa and ModernBERT."""

import dataclasses
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from keras_textclf.errors import InputError
from keras_textclf.text.arrays import Array, ArrayOps
from keras_textclf.text.featurizer import TextChunks
from keras_textclf.text.hashing import prefix_hashes
from keras_textclf.text.matching import longest_match, room_left, walk
from keras_textclf.text.normalizing import (
    WHITE_SPACE,
    Normalizer,
    NormalizingFeaturizer,
    cut_runs,
    repeat,
    start_with,
)
from keras_textclf.text.piece_lists import SpecialIds, hash_pieces
from keras_textclf.text.ragged import Ragged
from keras_textclf.text.unicode import CODE_POINTS
from keras_textclf.text.utf8 import utf8

# The kinds of character. A text's end and an added token are WHOLE: each is one id by itself.
_OTHER, _LETTER, _NUMBER, _SPACE, _WHOLE = range(5)
_CONTRACTIONS = ("s", "t", "m", "d", "re", "ve", "ll")
#: A word is cut after this many characters, since each merge in it takes a step.
_LONGEST_WORD = 128
_PAIR = 1 << 24
#: The key of a piece that no text gives. Those of the bytes are -1 to -256.
_NO_KEY = -257
#: The rank of a piece that no merge makes, and the id of one that has become part of another.
_NEVER, _GONE = 1 << 30, -1


@dataclass(eq=False)
class BytePairFeaturizer(NormalizingFeaturizer):
    """Cuts text into words and those into bytes, then merges neighbours in a fixed order.

    The key of a merged piece is the pair of ids that it is made of, and that of an added token,
    which is found in the text before that is cut, is its hash. Plane 2 of `folding` has the kinds.
    """

    #: For each piece, the place of its merge in the order.
    ranks: np.ndarray
    longest_added: int
    prefix_space: bool

    @classmethod
    def of(
        cls,
        vocabulary: Sequence[str],
        merges: Sequence[Sequence[str]],
        added: Mapping[str, int],
        special: SpecialIds,
        normalizer: Normalizer,
        prefix_space: bool,
    ) -> Self:
        # An added token that the vocabulary spells alike comes later, and is not what merges make.
        ids = {piece: number for number, piece in reversed(list(enumerate(vocabulary)))}
        keys = np.full(len(vocabulary), _NO_KEY, np.int64)
        ranks = np.full(len(vocabulary), _NEVER, np.int32)
        for byte, letter in enumerate(byte_letters()):
            if letter in ids:
                keys[ids[letter]] = -1 - byte
        for rank, (left, right) in enumerate(merges):
            merged = ids[left + right]
            if ranks[merged] != _NEVER:
                raise InputError("its tokenizer makes one piece by several merges")
            keys[merged], ranks[merged] = ids[left] * _PAIR + ids[right], rank
        added = {token: number for token, number in added.items() if keys[number] == _NO_KEY}
        longest = 0
        if added:
            keys[list(added.values())], longest = hash_pieces(list(added))
        folding, spellings = normalizer.arrays()
        folding = np.concatenate([folding, [_kinds()]])
        return cls(0, folding, keys, *special.marks, spellings, ranks, longest, prefix_space)

    @cached_property
    def _byte_ids(self) -> np.ndarray:
        return self.index.find(ArrayOps(), -1 - np.arange(256), self.unknown).astype(np.int32)

    @property
    def required_ids(self) -> np.ndarray:
        """A lost piece is spelled with the two that it was made of, so all bytes stay."""
        return np.union1d(super().required_ids, self._byte_ids)

    def id_counts(self, chunks: TextChunks) -> np.ndarray:
        """A piece also counts each time that it is merged on, so it outlasts what it makes."""
        counts = super().id_counts(chunks)
        for merged in np.argsort(self.ranks)[::-1]:
            if counts[merged] and self.ranks[merged] != _NEVER:
                counts[list(divmod(self.keys[merged], _PAIR))] += counts[merged] + 1
        return counts

    def select(self, ids: np.ndarray) -> Self:
        new_ids = np.full(self.size, _GONE)
        new_ids[ids] = np.arange(len(ids))
        keys, ranks = self.keys[ids], self.ranks[ids]
        merged = np.flatnonzero(ranks != _NEVER)
        left, right = new_ids[np.stack(np.divmod(keys[merged], _PAIR))]
        keys[merged] = left * _PAIR + right
        lost_a_half = merged[(left == _GONE) | (right == _GONE)]
        keys[lost_a_half], ranks[lost_a_half] = _NO_KEY, _NEVER
        return dataclasses.replace(super().select(ids), keys=keys, ranks=ranks)

    def _encode(self, xp: ArrayOps, codes: Array) -> Ragged:
        chars, added = self._find_added(xp, self._normalize(xp, codes))
        is_whole = (chars == 0) | (added > 0)
        kinds = xp.where(is_whole, _WHOLE, xp.look_up(self.folding[2], chars))
        chars = xp.where(is_whole, 0, chars)
        starts_word = cut_runs(xp, _word_starts(xp, chars, kinds), _LONGEST_WORD)

        data, sizes = utf8(xp, xp.index(chars))
        sources, offsets = repeat(xp, xp.maximum(sizes, 1))  # A zero keeps its one place.
        places = xp.take(xp.totals(sizes), sources) + offsets + 1
        octets = xp.take(data, xp.where(xp.take(sizes, sources) > 0, places, 0))
        ids = xp.where(octets == 0, xp.take(added, sources), xp.take(self._byte_ids, octets))
        ids = self._merge(xp, ids, xp.take(starts_word, sources) & (offsets == 0))
        (ids,) = xp.compress(ids != _GONE, ids)
        return Ragged.split(xp, ids, ids == 0)

    def _find_added(self, xp: ArrayOps, chars: Array) -> Sequence[Array]:
        """With each added token reduced to its first character, and the ids of those tokens."""
        if self.prefix_space:
            chars = start_with(xp, chars, ord(" "))
        if not self.longest_added:
            return chars, xp.zeros_like(chars)
        starts_text = (chars == 0) | (xp.shift(chars) == 0)
        hashes = prefix_hashes(xp, chars, self.longest_added)
        lengths, ids = longest_match(xp, self.index, hashes, room_left(xp, starts_text))
        return xp.compress(walk(xp, starts_text, lengths, sum(self.character_limit)), chars, ids)

    def _merge(self, xp: ArrayOps, ids: Array, starts_word: Array) -> Array:
        """Each step makes the earliest merge that each word has left, in all words at once."""

        def step(places: Array, ids: Array) -> tuple[Array, Array]:
            own, first = xp.take(ids, places), xp.take(starts_word, places)
            last = ~xp.following(~first)
            pairs = xp.long(own) * _PAIR + xp.long(xp.following(own))
            merged = xp.where(last, 0, self.index.find(xp, pairs, 0))
            ranks = xp.take(self.ranks, merged)
            earliest = _least_in_word(xp, ranks, first, last)
            is_due = (ranks == earliest) & (ranks != _NEVER)
            # Of "aaaa", the first and the third pair are merged.
            overlaps = xp.offsets(xp.nonzero(~(is_due & xp.shift(is_due))), xp.size(own))
            merges = is_due & (xp.mod(overlaps, 2) == 0)
            own = xp.where(merges, merged, xp.where(xp.shift(merges), _GONE, own))
            goes_on = (earliest != _NEVER) & (own != _GONE)
            return xp.compress(goes_on, places)[0], xp.put(ids, places, own)

        return xp.while_active(step, xp.arange(xp.size(ids)), ids)


def _least_in_word(xp: ArrayOps, values: Array, first: Array, last: Array) -> Array:
    """Each round doubles how far a position has looked round its word, which is read as a ring."""
    positions = xp.arange(xp.size(values))
    ahead = positions + xp.where(last, -xp.offsets(xp.nonzero(first), xp.size(first)), 1)
    for _ in range((4 * _LONGEST_WORD - 1).bit_length()):
        values, ahead = xp.minimum(values, xp.take(values, ahead)), xp.take(ahead, ahead)
    return values


def _word_starts(xp: ArrayOps, chars: Array, kinds: Array) -> Array:
    r"""Where GPT-2's pattern starts a match:

    's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
    """
    is_visible = kinds < _SPACE
    starts = (kinds != xp.shift(kinds)) | (chars == 0) | (xp.shift(chars) == 0)
    starts = starts | ((kinds == _SPACE) & xp.following(is_visible))
    starts = starts & ~(is_visible & (xp.shift(chars) == ord(" ")))

    following = [xp.following(chars), xp.following(xp.following(chars))]
    opens = starts & (chars == ord("'"))
    for ending in _CONTRACTIONS:
        found = opens
        for letters, letter in zip(following, ending, strict=False):
            found = found & (letters == ord(letter))
        found = xp.shift(found)
        starts = starts & ~found
        for _ in ending:
            found = xp.shift(found)
        starts = starts | found
    return starts


def byte_letters() -> list[str]:
    """How a vocabulary spells each byte: as itself if that is visible, or else past U+00FF."""
    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    hidden = [byte for byte in range(256) if byte not in visible]
    return [chr(byte if byte in visible else 256 + hidden.index(byte)) for byte in range(256)]


@cache
def _kinds() -> np.ndarray:
    by_category = {"L": _LETTER, "N": _NUMBER}
    assigned = range(0x40000)  # Later planes have no letters and no numbers.
    kinds = np.full(CODE_POINTS, _OTHER, np.int32)
    kinds[assigned] = [by_category.get(unicodedata.category(chr(c))[0], _OTHER) for c in assigned]
    kinds[[ord(space) for space in WHITE_SPACE]] = _SPACE
    return kinds
