"""BERT's WordPiece."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from keras_textclf.errors import InputError
from keras_textclf.text.arrays import NUMPY, Array, ArrayOps, code_points
from keras_textclf.text.featurizer import IndexedFeaturizer
from keras_textclf.text.hashing import SALT, hash_runs, prefix_hashes
from keras_textclf.text.matching import longest_match, room_left, walk
from keras_textclf.text.scanning import Rows, scan
from keras_textclf.text.unicode import bert_table

_LONGEST_WORD = 100


@dataclass(eq=False)
class WordPieceFeaturizer(IndexedFeaturizer):
    """`max_length` counts [CLS] and [SEP]. Text that spells a special token stays text."""

    longest_piece: int
    unknown: int
    opening: int
    closing: int

    @classmethod
    def of(cls, vocabulary: Sequence[str], lowercase: bool, max_length: int) -> Self:
        special = ["[UNK]", "[CLS]", "[SEP]"]
        if vocabulary[0] != "[PAD]" or not set(special) <= set(vocabulary):
            raise InputError(f"preset's vocabulary must start with [PAD] and hold {special}.")
        continues = np.array([piece.startswith("##") and piece != "##" for piece in vocabulary])
        pieces = [piece[2 * flag :] for piece, flag in zip(vocabulary, continues, strict=True)]
        codes = code_points(pieces)
        lengths = Rows.split(NUMPY, codes, codes == 0).lengths
        keys = hash_runs(codes, lengths + 1) + SALT * continues
        ids = map(list(vocabulary).index, special)
        return cls(max_length, bert_table(lowercase), keys, int(lengths.max()), *ids)

    def is_cut(self, lengths: np.ndarray) -> np.ndarray:
        return lengths > self.max_length - 2

    def encode(self, xp: ArrayOps, codes: Array) -> Rows:
        tokens = scan(xp, self.table, codes)
        first = xp.mark(tokens.starts, xp.size(tokens.chars))
        chars, first = xp.compress(first | (tokens.chars != 0), tokens.chars, first)
        room = room_left(xp, first)
        hashes = prefix_hashes(xp, chars, self.longest_piece) + (xp.long(~first) * SALT)[:, None]
        lengths, ids = longest_match(xp, self.index, hashes, room)
        reached = walk(xp, first, lengths, _LONGEST_WORD)
        # A word with a stretch that no piece spells is unknown as a whole.
        faults = xp.index((reached & (lengths == 0) & (chars != 0)) | (room > _LONGEST_WORD))
        totals = xp.cumsum(faults)
        in_word = xp.take(totals, xp.arange(xp.size(room)) + room - 1) - totals + faults
        unknown = xp.take(xp.take(in_word, xp.nonzero(first)), xp.cumsum(xp.index(first)) - 1) > 0
        (ids,) = xp.compress(first | (reached & ~unknown), xp.where(unknown, self.unknown, ids))
        return Rows.split(xp, ids, ids == 0)

    def pad(self, xp: ArrayOps, rows: Rows) -> Array:
        lengths = xp.minimum(rows.lengths, self.max_length - 2)
        steps, lengths = xp.arange(xp.max(lengths, axis=0) + 2), lengths[:, None]
        places = rows.starts[:, None] + xp.minimum(xp.maximum(steps - 1, 0), lengths)
        ids = xp.where(steps == lengths + 1, self.closing, xp.take(rows.values, places))
        return xp.where(steps == 0, self.opening, ids)
