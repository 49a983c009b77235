"""What the tokenizers of pretrained encoders share: their special ids, and how they are pruned."""

import dataclasses
from dataclasses import dataclass
from typing import Self

import numpy as np

from keras_textclf.text.arrays import Array, ArrayOps
from keras_textclf.text.featurizer import TextChunks, VocabularyFeaturizer
from keras_textclf.text.ragged import Ragged
from keras_textclf.text.vocabulary import PAD


def padding_first(size: int, padding: int) -> np.ndarray:
    """The order in which to take a pretrained vocabulary and its embedding table alike.

    The graph reads id 0 as padding, so that trades places with the vocabulary's own padding id.
    """
    order = np.arange(size)
    order[PAD], order[padding] = padding, PAD
    return order


@dataclass(eq=False)
class PieceFeaturizer(VocabularyFeaturizer):
    """Cuts words into the pieces of a pretrained vocabulary, which is in `padding_first` order.

    `max_length` counts the opening and the closing id. Text that spells one of them stays text.
    """

    unknown: int
    opening: int
    closing: int

    def is_cut(self, lengths: np.ndarray) -> np.ndarray:
        return lengths > self.max_length - 2

    def pad(self, xp: ArrayOps, sequences: Ragged) -> Array:
        room = self.max_length - 2
        pieces = sequences.pad(xp, room, self.tail_length)
        zeros = xp.zeros_like(pieces[:, :1])
        ids = xp.concat([zeros + self.opening, pieces, zeros], axis=1)
        lengths = xp.minimum(sequences.lengths, room)
        steps = xp.arange(xp.maximum(xp.max(lengths, axis=0), 1) + 2)
        return xp.where(steps == lengths[:, None] + 1, self.closing, ids)

    def id_counts(self, chunks: TextChunks) -> np.ndarray:
        counts = np.zeros(self.size, np.int64)
        for texts in chunks():
            counts += np.bincount(self.encode_texts(texts).values, minlength=self.size)
        return counts

    @property
    def required_ids(self) -> np.ndarray:
        return np.unique([PAD, self.unknown, self.opening, self.closing])

    def select(self, ids: np.ndarray) -> Self:
        new_id = ids.tolist().index
        return dataclasses.replace(
            self,
            keys=self.keys[ids],
            unknown=new_id(self.unknown),
            opening=new_id(self.opening),
            closing=new_id(self.closing),
        )
