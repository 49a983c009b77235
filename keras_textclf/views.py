"""Parts of a classifier's graph, and compiled functions of them, each made on first use."""

import threading
from collections.abc import Callable
from typing import Any

import keras

from keras_textclf.backend import kernels
from keras_textclf.data.corpus import Runner
from keras_textclf.layers.lookup import Frozen
from keras_textclf.layers.recurrent import BiLSTM
from keras_textclf.training.step import FROZEN, layers_of

#: Tokens, padding included, in a batch whose layers skip padding.
_MIXED_TOKENS = 1 << 20
#: Texts in a batch for an LSTM, whose gates then stay in the cache from one op to the next.
_LSTM_ROWS = 512
_CACHE_LOCK = threading.RLock()


class GraphViews:
    """The methods of `TextClassifier` that cut its graph."""

    parts: Any
    input: Any
    output: Any
    get_layer: Any

    @property
    def head(self) -> keras.Layer:
        return self._cached("head", lambda: self.get_layer("probabilities"))

    @property
    def encoder(self) -> keras.Model:
        """From `tokenize`'s arrays to one vector for each text. It shares this model's weights."""
        vector = self.get_layer("logits").input
        return self._cached("encoder", lambda: keras.Model(self.input, vector))

    def tail(self) -> keras.Model:
        """The part of the graph after its frozen encoder."""
        return self._cached("tail", lambda: self._after_frozen(self.output))

    def _after_frozen(self, output: Any) -> keras.Model:
        features = layers_of(self, Frozen)[0].output
        given = keras.Input(features.shape[1:], name=FROZEN)
        return keras.Model({FROZEN: given}, keras.Model(features, output)(given))

    def runner(self, part: str = "whole") -> Runner:
        """A compiled function. "whole" and "tail" give logits; "frozen" gives the tail's input."""

        def make() -> Runner:
            if part == "tail":
                network = self._after_frozen(self.head.input)
            else:
                output = self.head.input if part == "whole" else layers_of(self, Frozen)[0].output
                network = keras.Model(self.input, output)
            mixed = self.parts.recipe.skips_padding and kernels.slices and not kernels.on_gpu()
            tokens = _MIXED_TOKENS if mixed else self.parts.recipe.predict_tokens
            overlaps = kernels.overlaps_batches and not kernels.on_gpu()
            rows = _LSTM_ROWS if layers_of(self, BiLSTM) and not kernels.on_gpu() else None
            function = kernels.inference(network)
            return Runner(function, tokens, kernels.static_shapes, mixed, overlaps, rows)

        return self._cached(f"{part} runner", make)

    def _cached(self, name: str, make: Callable[[], Any]) -> Any:
        with _CACHE_LOCK:
            if name not in self.parts.cache:
                self.parts.cache[name] = make()
            return self.parts.cache[name]
