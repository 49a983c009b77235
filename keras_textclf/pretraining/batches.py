"""The language model's batches: spelled words to read, and the ids of the words to predict."""

from collections.abc import Iterator

import numpy as np

from keras_textclf.backend import kernels
from keras_textclf.data.batches import round_up
from keras_textclf.data.corpus import Arrays
from keras_textclf.errors import InputError
from keras_textclf.layers.bilm import WORD_WIDTH, spell
from keras_textclf.pretraining.passages import Passages
from keras_textclf.pretraining.sizes import Size
from keras_textclf.text.arrays import NUMPY
from keras_textclf.text.characters import ElmoFeaturizer
from keras_textclf.text.hashing import WEIGHTS, KeyIndex
from keras_textclf.text.ragged import Ragged
from keras_textclf.text.vocabulary import PAD, UNKNOWN, KeyCounter

#: The vocabulary comes from this many passages, and has the words that they have this often.
_COUNTED_PASSAGES, _LEAST_COUNT = 60_000, 3
#: Passages that are spelled and sorted by length at a time.
_POOL = 2048
#: The words that stand in for the whole vocabulary in a training step's softmax.
_SAMPLES = 256
_HELD_OUT_TOKENS, _TYPICAL_WORDS = 512, 1024
_FILLER = spell([])[-1]


def _keys(spelled: np.ndarray) -> np.ndarray:
    """A hash of each word. The zeros that end a passage get the key of `PAD`."""
    return spelled @ WEIGHTS[:WORD_WIDTH]


class Batches:
    """Words are predicted by id: `PAD` is the end of a passage, and `UNKNOWN` any rare word."""

    def __init__(self, passages: Passages, size: Size) -> None:
        self.passages, self.size = passages, size
        self._featurizer = ElmoFeaturizer.learn(list, max_length=None)
        counter, tokens = KeyCounter(size.vocabulary), 0
        counted = passages.training[:_COUNTED_PASSAGES]
        for start in range(0, len(counted), _POOL):
            spelled = self._spelled(counted[start : start + _POOL])
            counter.add(_keys(spelled.values))
            tokens += int(spelled.lengths.sum())
        keys, counts = counter.vocabulary(_LEAST_COUNT)
        if not counts.any():
            raise InputError(f"No word is in the texts {_LEAST_COUNT} times; there is too little.")
        counts[[PAD, UNKNOWN]] = len(counted), max(tokens - counts.sum(), 1)
        self._index = KeyIndex(keys)
        #: Each id's share of the words to predict.
        self.frequencies = counts / counts.sum()
        #: An estimate for all the training passages.
        self.tokens = round(tokens * len(passages.training) / len(counted))

    def training(self, random: np.random.Generator) -> Iterator[Arrays]:
        """Endless. Each batch comes with a sample of the vocabulary, mostly of common words."""
        chances = self.frequencies**0.75 / np.sum(self.frequencies**0.75)
        bounds = np.cumsum(chances)[:-1]
        while True:
            order = random.permutation(self.passages.training)
            for start in range(0, len(order), _POOL):
                batches = list(self._of(order[start : start + _POOL], self.size.batch_tokens))
                for number in random.permutation(len(batches)):
                    # Evenly spaced draws have the same expectation as free ones, and less noise.
                    ids = np.searchsorted(
                        bounds, (np.arange(_SAMPLES) + random.random()) / _SAMPLES
                    )
                    yield batches[number] | _candidates(ids, _SAMPLES * chances[ids])

    def held_out(self) -> Iterator[Arrays]:
        """With the whole vocabulary, so that the loss is exact."""
        size = len(self.frequencies)
        for batch in self._of(self.passages.held_out, _HELD_OUT_TOKENS):
            yield batch | _candidates(np.arange(size), np.ones(size))

    def typical_words(self) -> np.ndarray:
        """A sample of the distinct words of training batches."""
        batches = self._of(self.passages.training[:_POOL], self.size.batch_tokens)
        words = [batch["words"] for batch in batches]
        whole = [np.pad(part, [(0, 0), (0, WORD_WIDTH - part.shape[1])], "edge") for part in words]
        return np.random.default_rng(0).permutation(np.concatenate(whole))[:_TYPICAL_WORDS]

    def _spelled(self, rows: np.ndarray) -> Ragged:
        return self._featurizer.encode_texts(self.passages.take(rows))

    def _of(self, rows: np.ndarray, tokens: int) -> Iterator[Arrays]:
        """These passages, in time-major batches of like length with about this many tokens."""
        spelled, starts, lengths = self._spelled(rows)
        keys = _keys(spelled)
        ids = self._index.find(NUMPY, keys, UNKNOWN).astype(np.int32)
        order = np.argsort(-lengths, kind="stable")
        while len(order):
            time = max(int(lengths[order[0]]), 1)
            time = round_up(time, 16) if kernels.static_shapes else time
            count = max(tokens // (time + 1), 1)
            batch, order = order[:count], order[count:]
            batch_starts, batch_lengths = starts[batch], lengths[batch]
            if kernels.static_shapes:  # Filled up with passages that have no words.
                missing = (0, count - len(batch))
                batch_starts = np.pad(batch_starts, missing, constant_values=len(keys) - 1)
                batch_lengths = np.pad(batch_lengths, missing)
            places = batch_starts + np.minimum(np.arange(time)[:, None], batch_lengths)
            _, first, index = np.unique(keys[places], return_index=True, return_inverse=True)
            yield {
                "words": self._fitted(spelled[places.ravel()[first]]),
                "index": index.reshape(places.shape).astype(np.int32),
                "ids": ids[places],
            }

    def _fitted(self, words: np.ndarray) -> np.ndarray:
        """In one of a few shapes where each is compiled; else without the filler that is spare."""
        if kernels.static_shapes:
            return np.resize(words, (round_up(len(words), 256), WORD_WIDTH))
        longest = np.count_nonzero(((words != _FILLER) & (words != 0)).any(axis=0))
        widest = max(width for width, _ in self.size.filters)
        return words[:, : max(int(longest), len(b"<S>")) + widest]


def _candidates(ids: np.ndarray, expected_counts: np.ndarray) -> Arrays:
    return {"candidates": ids.astype(np.int32), "offsets": np.log(expected_counts, dtype="float32")}
