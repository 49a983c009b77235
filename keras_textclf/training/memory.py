"""What a model remembers of its data and of its last `fit`. None of it is ever saved."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from keras_textclf.data.corpus import Corpus
from keras_textclf.data.examples import Examples, in_chunks
from keras_textclf.evaluation.held_out import HeldOut
from keras_textclf.training.counted_table import CountedTable


@dataclass
class HeldRows:
    """Where the rows of `Memory.held_out` are, in its order."""

    #: None if the model was given arrays or ids, and no texts.
    examples: Examples | None
    positions: np.ndarray
    #: Whether they are rows of the training data, whose words the vocabulary has counted.
    in_vocabulary: bool

    def texts(self) -> list[str]:
        assert self.examples is not None
        wanted = set(self.positions.tolist())
        every = enumerate(itertools.chain.from_iterable(self.examples.text_chunks()))
        found = {row: text for row, text in every if row in wanted}
        return [found[row] for row in self.positions.tolist()]


@dataclass
class Memory:
    #: What `fit()` trains on when it is given nothing.
    examples: Examples | None = None
    #: The output of its frozen encoder for those, if another model has worked it out already.
    features: Corpus | None = None
    #: Its word table, if that holds the label counts of the last fit's rows.
    counted: CountedTable | None = None
    unlabeled: list[str] | None = None
    #: Of a student, the texts that it was taught on, labelled or not.
    taught_on: list[str] | None = None
    #: The share of the training texts' tokens that had a pretrained vector.
    embedding_coverage: float | None = None
    #: The whole words of a pretrained encoder's vocabulary, from the commonest on.
    encoder_words: Sequence[str] = ()
    #: The calibrated logits for the rows that the last fit held out.
    held_out: HeldOut | None = None
    held_rows: HeldRows | None = None
    #: Finishes the last fit on its held-out rows, if that has not been done. Its argument is the
    #: share of the usual steps to take.
    refit: Callable[[float], object] | None = None
    #: Why the last fit gave a model that is of no use, if it did.
    uselessness: str | None = None

    def text_chunks(self) -> Iterator[list[str]]:
        """The texts that the model has learned from, if it still holds any."""
        if self.taught_on is not None:
            return in_chunks(self.taught_on)
        return self.examples.text_chunks() if self.examples else iter(())
