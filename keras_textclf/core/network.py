"""Featurizers, an encoder and a head as one Keras graph, which takes raw text."""

import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

import keras
import numpy as np

from keras_textclf.backend import Tensor, kernels
from keras_textclf.checks import check_count
from keras_textclf.core.description import Description
from keras_textclf.core.recipe import Recipe
from keras_textclf.core.scope import familiarity_of
from keras_textclf.data.corpus import Arrays, Corpus, Runner
from keras_textclf.data.examples import as_texts, in_chunks
from keras_textclf.errors import InputError
from keras_textclf.heads import Head
from keras_textclf.layers.base import layers_of
from keras_textclf.layers.lookup import Frozen
from keras_textclf.layers.probabilities import Probabilities
from keras_textclf.layers.recurrent import BiLSTM
from keras_textclf.runtime.cuts import report_cuts
from keras_textclf.runtime.predictor import Predictor
from keras_textclf.text.featurizer import Featurizer, IdFeaturizer
from keras_textclf.threads import claim_runtime

#: The names of a graph's last two layers, and of the input that stands for a frozen encoder.
LOGITS, PROBABILITIES, FROZEN = "logits", "probabilities", "frozen"
#: Characters that `predict` featurizes and sorts by length at a time.
_PREDICT_CHARACTERS = 8_000_000
#: Tokens, padding included, in a batch whose layers skip padding.
_MIXED_TOKENS = 1 << 20
#: Texts in a batch for an LSTM, whose gates then stay in the cache from one op to the next.
_LSTM_BATCH = 512


def add_head(vector: Tensor, head: Head, initializer: Any) -> Tensor:
    """A linear layer on an encoder's vector, then the probabilities."""
    logits = keras.layers.Dense(
        len(head.names), kernel_initializer=initializer, dtype="float32", name=LOGITS
    )(vector)
    layer = Probabilities(head.activation, name=PROBABILITIES)
    probabilities = layer(logits)
    layer.thresholds.assign(head.default_thresholds)
    return probabilities


class _Cache:
    """Things that are made on first use. Keras would track and save the entries of a dict."""

    def __init__(self) -> None:
        self._made: dict[str, Any] = {}
        self._lock = threading.RLock()

    def get[Made](self, name: str, make: Callable[[], Made]) -> Made:
        with self._lock:
            if name not in self._made:
                self._made[name] = make()
            return self._made[name]


class Network(Predictor, keras.Model):
    """A Functional model from the featurizers' arrays to the head's probabilities."""

    def __init__(
        self, inputs: Any, outputs: Any, description: Description, name: str | None = None
    ) -> None:
        super().__init__(inputs=inputs, outputs=outputs, name=name or description.architecture)
        self.description = description
        self._cuts = _Cache()

    @property
    def featurizers(self) -> dict[str, Featurizer]:
        return self.description.featurizers

    @property
    def head(self) -> Head:
        return self.description.head

    @property
    def recipe(self) -> Recipe:
        return self.description.recipe

    @property
    def max_length(self) -> int:
        """The tokens, or for CharCNN the characters, that are read of a text."""
        return min(featurizer.max_length for featurizer in self.featurizers.values())

    @property
    def text_columns(self) -> list[str]:
        """The columns of the training file that made up a text, joined by `text_joiner`."""
        return self.description.text_columns

    @property
    def text_joiner(self) -> str:
        return self.description.text_joiner

    @property
    def takes_ids(self) -> bool:
        return any(isinstance(f, IdFeaturizer) for f in self.featurizers.values())

    @property
    def logits_layer(self) -> keras.layers.Dense:
        return self._cuts.get(LOGITS, lambda: self.get_layer(LOGITS))

    @property
    def calibration(self) -> Probabilities:
        """The layer that holds the temperature and the thresholds."""
        return self._cuts.get(PROBABILITIES, lambda: self.get_layer(PROBABILITIES))

    @property
    def temperature(self) -> float:
        return float(self.calibration.temperature.numpy())

    @property
    def thresholds(self) -> np.ndarray:
        return self.calibration.thresholds.numpy()

    def calibrate(self, temperature: float, thresholds: np.ndarray) -> None:
        self.calibration.temperature.assign(temperature)
        self.calibration.thresholds.assign(thresholds)

    @property
    def encoder(self) -> keras.Model:
        """From `tokenize`'s arrays to one vector for each text. It shares this model's weights."""
        return self._cuts.get("encoder", lambda: keras.Model(self.input, self.logits_layer.input))

    def tail(self) -> keras.Model:
        """The part of the graph after its frozen encoder."""
        return self._cuts.get("tail", lambda: self._after_frozen(self.output))

    def _after_frozen(self, output: Tensor) -> keras.Model:
        features = layers_of(self, Frozen)[0].output
        given = keras.Input(features.shape[1:], name=FROZEN)
        others = {name: self.input[name] for name in list(self.featurizers)[1:]}
        after = keras.Model([features, *others.values()], output)
        return keras.Model({FROZEN: given, **others}, after([given, *others.values()]))

    def runner(self, part: Literal["whole", "frozen", "tail"] = "whole") -> Runner:
        """A compiled function. "whole" and "tail" give logits; "frozen" gives the tail's input."""
        claim_runtime()
        return self._cuts.get(f"{part} runner", lambda: self._runner(part))

    def _runner(self, part: str) -> Runner:
        if part == "tail":
            graph = self._after_frozen(self.calibration.input)
        elif part == "frozen":
            first = next(iter(self.featurizers))
            graph = keras.Model({first: self.input[first]}, layers_of(self, Frozen)[0].output)
        else:
            graph = keras.Model(self.input, self.calibration.input)
        on_cpu = not kernels.on_gpu()
        mixed = self.recipe.skips_padding and kernels.slices and on_cpu
        infer, names = kernels.inference(graph), list(graph.input)
        return Runner(
            lambda arrays: infer({name: arrays[name] for name in names}),
            tokens=_MIXED_TOKENS if mixed else self.recipe.predict_tokens,
            static=kernels.static_shapes,
            mixed=mixed,
            overlaps=kernels.overlaps_batches and on_cpu,
            rows=_LSTM_BATCH if layers_of(self, BiLSTM) and on_cpu else None,
        )

    def as_inputs(self, arrays: Mapping[str, Any]) -> Arrays:
        if set(arrays) != set(self.input):
            raise InputError(f"x is a dict, so it must hold tokenize's arrays: {list(self.input)}.")
        return {name: np.asarray(arrays[name], np.int32) for name in self.input}

    def tokenize(self, texts: Any) -> Arrays:
        """The padded arrays that the graph and `encoder` take."""
        texts = as_texts(texts, ids=self.takes_ids, columns=self.text_columns)
        corpus = Corpus.of(self.featurizers, texts or [[] if self.takes_ids else ""])
        return corpus.arrays(np.arange(len(texts)))

    def predict(self, x: Any, batch_size: int | None = None, verbose: Any = 0) -> np.ndarray:
        """Probabilities, float32 [texts, labels], for texts or for `tokenize`'s arrays.

        Batches are sized by length; `batch_size` only caps them. A `CutWarning` says how many
        texts were longer than `max_length`.
        """
        return self.head.probabilities(self.evidence(x, batch_size, with_familiarity=False)[0])

    def predict_with_scope(self, texts: Any) -> tuple[np.ndarray, np.ndarray]:
        logits, familiarity = self.evidence(texts)
        scope = self.description.scope.score(self.head, logits, familiarity)
        return self.head.probabilities(logits), scope.astype(np.float32)

    @property
    def scope_threshold(self) -> float | None:
        return self.description.scope.threshold

    def evidence(
        self, x: Any, batch_size: int | None = None, with_familiarity: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each text's calibrated logits, and the share of its words that the model knows."""
        runner = self.runner()
        if batch_size is not None:
            check_count(batch_size, "batch_size")
            runner = runner._replace(rows=batch_size)
        logits = [np.zeros((0, len(self.head.names)), np.float32)]
        familiarity, cut = [np.zeros(0)], 0
        for corpus in self._corpora(x):
            logits.append(corpus.map(runner))
            cut += int(corpus.is_cut().sum())
            if with_familiarity:
                familiarity.append(self._familiarity(corpus))
        report_cuts(cut, sum(map(len, logits)), self.max_length)
        return np.concatenate(logits) / np.float32(self.temperature), np.concatenate(familiarity)

    def familiarity(self, texts: list[str], counted: bool) -> np.ndarray:
        return np.concatenate([self._familiarity(part, counted) for part in self._corpora(texts)])

    def _familiarity(self, corpus: Corpus, counted: bool = False) -> np.ndarray:
        def shares(arrays: Arrays) -> np.ndarray:
            found = familiarity_of(self.featurizers, arrays, counted=counted)
            return np.broadcast_to(found, len(next(iter(arrays.values()))))

        return corpus.map(Runner(shares, _MIXED_TOKENS, False, False, False, None))

    def _corpora(self, x: Any) -> Iterator[Corpus]:
        if not isinstance(x, Mapping):
            texts = as_texts(x, ids=self.takes_ids, columns=self.text_columns)
            for chunk in in_chunks(texts, _PREDICT_CHARACTERS):
                yield Corpus.of(self.featurizers, chunk)
        elif len(next(iter((arrays := self.as_inputs(x)).values()))):
            yield Corpus.of_arrays(arrays)
