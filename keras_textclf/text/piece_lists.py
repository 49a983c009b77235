"""What a featurizer takes from the list of a pretrained vocabulary's pieces."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keras_textclf.text.arrays import NUMPY, code_points
from keras_textclf.text.hashing import hash_runs
from keras_textclf.text.ragged import Ragged
from keras_textclf.text.vocabulary import PAD


class SpecialIds(NamedTuple):
    unknown: int
    opening: int
    closing: int
    #: Such as that of a masked word.
    others: Sequence[int] = ()

    @property
    def marks(self) -> tuple[int, int, int]:
        """Those that a featurizer gives."""
        return self.unknown, self.opening, self.closing

    @property
    def all(self) -> list[int]:
        return [PAD, *self.marks, *self.others]


def hash_pieces(pieces: Sequence[str]) -> tuple[np.ndarray, int]:
    """Each piece's hash, and the length of the longest."""
    codes = code_points(pieces)
    lengths = Ragged.split(NUMPY, codes, codes == 0).lengths
    return hash_runs(codes, lengths + 1), int(lengths.max())
