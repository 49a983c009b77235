"""Texts that have been featurized once, ready to be batched."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from keras_textclf.data.batches import few_widths, round_up, sorted_batches
from keras_textclf.data.examples import chunk_slices
from keras_textclf.data.store import RowStore
from keras_textclf.text.arrays import NUMPY
from keras_textclf.text.duplicates import Signatures
from keras_textclf.text.featurizer import Featurizer, TextBatch
from keras_textclf.text.hashing import WEIGHTS
from keras_textclf.text.ragged import Ragged
from keras_textclf.threads import in_threads

Arrays = dict[str, np.ndarray]
Widths = dict[str, list[int]]
_FEATURES_IN_MEMORY = 1 << 30


class Corpus:
    def __init__(self, featurizers: Mapping[str, Featurizer], memory_limit: float = np.inf) -> None:
        self.featurizers = featurizers
        self.stores = {name: RowStore(memory_limit) for name in featurizers}
        self._too_long: list[np.ndarray] = []

    def add(self, texts: Sequence[Any], signatures: list[Signatures] | None = None) -> None:
        """Featurize `texts`, and add their signatures to the list, if one is given."""

        def featurize(chunk: slice) -> tuple[list[Ragged], list[Signatures]]:
            batch = TextBatch(texts[chunk])
            found = [featurizer.encode_batch(batch) for featurizer in self.featurizers.values()]
            return found, [] if signatures is None else [Signatures.of_batch(batch)]

        for found, signed in in_threads(featurize, chunk_slices(texts)):
            for store, sequences in zip(self.stores.values(), found, strict=True):
                store.append(sequences)
            if signatures is not None:
                signatures += signed
        limit = min(sum(featurizer.character_limit) for featurizer in self.featurizers.values())
        self._too_long.append(np.fromiter(map(len, texts), np.int64, len(texts)) > limit)

    def close(self, order: np.ndarray | None = None) -> "Corpus":
        for store in self.stores.values():
            store.close(order)
        name, featurizer = next(iter(self.featurizers.items()))
        self.lengths = np.minimum(self.stores[name].lengths, featurizer.max_length)
        return self

    @classmethod
    def of(cls, featurizers: Mapping[str, Featurizer], texts: Sequence[Any]) -> "Corpus":
        corpus = cls(featurizers)
        corpus.add(texts)
        return corpus.close()

    @classmethod
    def of_arrays(cls, arrays: Arrays) -> "Corpus":
        """Of texts that are featurized and padded already."""
        corpus = cls({name: Featurizer(array.shape[1]) for name, array in arrays.items()})
        for name, array in arrays.items():
            corpus.stores[name].append(_unpadded(array))
        return corpus.close()

    def is_cut(self) -> np.ndarray:
        """For each text, whether it is longer than the model reads."""
        cut = [f.is_cut(self.stores[name].lengths) for name, f in self.featurizers.items()]
        if self._too_long:
            cut.append(np.concatenate(self._too_long))
        return np.any(cut, axis=0)

    def signatures(self) -> Signatures:
        """From the ids, where the texts are not at hand."""
        store = next(iter(self.stores.values()))
        rows = store.take(np.arange(len(self.lengths)))
        ids = rows.values.reshape(len(rows.values), -1)
        is_end = NUMPY.mark(rows.starts + rows.lengths, len(ids))
        return Signatures.of_tokens(ids @ WEIGHTS[: ids.shape[1]], is_end)

    def jumbled(self, count: int, random: np.random.Generator) -> "Corpus":
        """Up to `count` texts that no model has learned: these texts' tokens, dealt out anew."""
        arrays = self.arrays(random.permutation(len(self.lengths))[:count])
        for array in arrays.values():
            is_token = array.reshape(*array.shape[:2], -1).any(axis=2)
            array[is_token] = random.permutation(array[is_token])
        return Corpus.of_arrays(arrays)

    def widths(self, rows: np.ndarray, worth: int) -> Widths:
        """For each input, the few widths that batches of these rows get where shapes are static."""
        return {
            name: few_widths(np.minimum(self.stores[name].lengths[rows], f.max_length), worth)
            for name, f in self.featurizers.items()
        }

    def arrays(self, rows: np.ndarray, widths: Widths | None = None, peers: Any = ()) -> Arrays:
        """The graph's inputs for these rows, padded to the first of `widths` that holds them and
        every other part of `peers`."""
        arrays = {}
        for name, featurizer in self.featurizers.items():
            array = featurizer.pad(NUMPY, self.stores[name].take(rows))
            if widths is not None:
                needed = array.shape[1]
                if len(peers):  # With room for the two marks that WordPiece adds.
                    needed = int(self.stores[name].lengths[peers].max()) + 2
                width = next((w for w in widths[name] if w >= needed), round_up(needed, 16))
                extra = min(width, featurizer.max_length) - array.shape[1]
                array = np.pad(array, [(0, 0), (0, extra)] + [(0, 0)] * (array.ndim - 2))
            arrays[name] = array
        return arrays

    def run(self, runner: "Runner", rows: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """Positions in `rows` and the runner's output for them, one batch at a time."""

        def run_batch(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            size = round_up(len(batch), 1, halves=False) if runner.static else len(batch)
            arrays = self.arrays(np.resize(rows[batch], size), widths)
            return batch, runner.function(arrays)[: len(batch)]

        widths: Widths | None = {name: [] for name in self.stores} if runner.static else None
        batches = sorted_batches(
            self.lengths[rows], runner.tokens, runner.static, runner.mixed, runner.rows
        )
        return in_threads(run_batch, batches) if runner.overlaps else map(run_batch, batches)

    def map(self, runner: "Runner", rows: np.ndarray | None = None) -> np.ndarray:
        """The runner's output for each of `rows`, in order."""
        rows = np.arange(len(self.lengths)) if rows is None else rows
        batches, outputs = zip(*self.run(runner, rows), strict=True)
        result = np.concatenate(outputs)
        result[np.concatenate(batches)] = result.copy()
        return result

    def features(self, runner: "Runner", name: str) -> "Corpus":
        """With the runner's outputs in place of the first input. They are [rows, time, ...], with
        zeros for padding."""
        longest = max(featurizer.max_length for featurizer in self.featurizers.values())
        corpus = Corpus({name: Featurizer(longest)}, _FEATURES_IN_MEMORY)
        order = []
        for batch, output in self.run(runner, np.arange(len(self.lengths))):
            corpus.stores[name].append(_unpadded(output))
            order.append(batch)
        corpus.close(np.concatenate(order))
        others = dict(list(self.featurizers.items())[1:])
        corpus.featurizers = {**corpus.featurizers, **others}
        corpus.stores |= {other: self.stores[other] for other in others}
        return corpus


def _unpadded(array: np.ndarray) -> Ragged:
    array = np.concatenate([array, np.zeros_like(array[:, :1])], axis=1)
    steps = np.arange(array.shape[1])
    lengths = (array.reshape(*array.shape[:2], -1).any(axis=2) * (steps + 1)).max(axis=1)
    return Ragged(array[steps <= lengths[:, None]], None, lengths)


class Runner(NamedTuple):
    """A function of the graph's inputs, and how it likes them batched."""

    function: Callable[[Arrays], np.ndarray]
    tokens: int
    static: bool
    mixed: bool
    overlaps: bool
    rows: int | None
