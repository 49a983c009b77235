"""BERT's WordPiece."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from keras_textclf.text.arrays import Array, ArrayOps
from keras_textclf.text.hashing import SALT, prefix_hashes
from keras_textclf.text.matching import longest_match, room_left, walk
from keras_textclf.text.piece_lists import SpecialIds, hash_pieces
from keras_textclf.text.pieces import PieceFeaturizer
from keras_textclf.text.ragged import Ragged
from keras_textclf.text.scanning import scan
from keras_textclf.text.unicode import bert_folding

_LONGEST_WORD = 100
_CONTINUATION = "##"


@dataclass(eq=False)
class WordPieceFeaturizer(PieceFeaturizer):
    """The key of a piece that continues a word is its hash plus `SALT`."""

    longest_piece: int

    @classmethod
    def of(
        cls,
        vocabulary: Sequence[str],
        lowercase: bool,
        max_length: int,
        strip_accents: bool | None = None,
        split_han: bool = True,
        special: SpecialIds | None = None,
    ) -> Self:
        """By default, the special ids are those of the tokens that BERT has for them."""
        marks = special.marks if special else map(vocabulary.index, ["[UNK]", "[CLS]", "[SEP]"])
        unknown, opening, closing = marks
        pieces = [piece.removeprefix(_CONTINUATION) or piece for piece in vocabulary]
        continues = np.array([a != b for a, b in zip(pieces, vocabulary, strict=True)])
        hashes, longest = hash_pieces(pieces)
        keys = hashes + np.where(continues, SALT, 0)
        folding = bert_folding(lowercase, strip_accents, split_han)
        return cls(max_length, folding, keys, unknown, opening, closing, longest)

    @property
    def required_ids(self) -> np.ndarray:
        """A lost piece is spelled with shorter ones, so ASCII's single characters stay."""
        letters = np.arange(128)
        is_letter = np.isin(self.keys, [letters, letters + SALT])
        return np.union1d(super().required_ids, np.flatnonzero(is_letter))

    def _encode(self, xp: ArrayOps, codes: Array) -> Ragged:
        tokens = scan(xp, self.folding, codes)
        starts_word = xp.mark(tokens.starts, xp.size(tokens.chars))
        is_kept = starts_word | (tokens.chars != 0)
        chars, starts_word = xp.compress(is_kept, tokens.chars, starts_word)
        is_end = chars == 0

        room = room_left(xp, starts_word)
        salts = xp.long(~starts_word) * SALT
        hashes = prefix_hashes(xp, chars, self.longest_piece) + salts[:, None]
        lengths, ids = longest_match(xp, self.index, hashes, room)
        starts_piece = walk(xp, starts_word, lengths, _LONGEST_WORD)

        # A word with a stretch that no piece spells is unknown as a whole.
        is_fault = (starts_piece & (lengths == 0) & ~is_end) | (room > _LONGEST_WORD)
        faults = xp.totals(is_fault)
        word_starts = xp.nonzero(starts_word)
        word_stops = word_starts + xp.take(room, word_starts)
        word_faults = xp.take(faults, word_stops) - xp.take(faults, word_starts)
        is_unknown = xp.take(word_faults, xp.cumsum(xp.index(starts_word)) - 1) > 0

        ids = xp.where(is_unknown, self.unknown, ids)
        ids, is_end = xp.compress(starts_word | (starts_piece & ~is_unknown), ids, is_end)
        return Ragged.split(xp, ids, is_end)
