"""Stock Keras, as in its own examples: built-in layers, on texts padded to one length.

Padding is not masked, as it is not there; a mask would make these models slower.
"""

from typing import Any

import keras
import numpy as np
from keras import layers

from keras_textclf.backend import kernels
from tools.speed.running import Measure, Meter, Run
from tools.speed.settings import HELD_OUT, NETWORKS, batch_size
from tools.speed.sides import inputs
from tools.speed.sides.base import Classifier, Side


def textcnn(x: Any, size: dict[str, Any]) -> Any:
    convolutions = (
        layers.Conv1D(size["filters"], width, padding="same", activation="relu")
        for width in size["kernel_sizes"]
    )
    return layers.Concatenate()([layers.GlobalMaxPooling1D()(conv(x)) for conv in convolutions])


def bilstm(x: Any, size: dict[str, Any]) -> Any:
    maxima = []
    for _ in range(size["layers"]):
        x = layers.Bidirectional(layers.LSTM(size["units"], return_sequences=True))(x)
        maxima.append(layers.GlobalMaxPooling1D()(x))
    return layers.ReLU()(layers.Concatenate()(maxima))


BODIES = {"textcnn": textcnn, "bilstm": bilstm}


class StockKeras(Side):
    def build(self) -> None:
        size = NETWORKS[self.run.model]
        self.tokenizer = inputs.words(self.run.train.texts)
        self.names, self.y = np.unique(self.run.train.labels, return_inverse=True)
        ids = keras.Input((None,), dtype="int64")
        x = layers.Embedding(self.tokenizer.size, size["embedding_dim"])(ids)
        x = BODIES[self.run.model](layers.Dropout(size["embedding_dropout"])(x), size)
        x = layers.Dense(len(self.names), activation="softmax")(layers.Dropout(size["dropout"])(x))
        self.model = keras.Model(ids, x)
        self.model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])

    def quickest(self, requests: list[list[str]]) -> tuple[Classifier, str]:
        """A compiled call on sorted batches. Most of `Model.predict` on one text is overhead."""
        import tensorflow as tf

        traced = tf.function(lambda ids: self.model(ids), autograph=False)
        call = traced.get_concrete_function(tf.TensorSpec([None, None], tf.int64))

        def classify(texts: list[str]) -> np.ndarray:
            ids, best = self.tokenizer.encode(texts), np.zeros(len(texts), int)
            for rows in inputs.by_length(ids, 16_384):
                best[rows] = call(tf.constant(inputs.pad(ids, rows)[0])).numpy().argmax(1)
            return self.names[best]

        return classify, "`tf.function`"

    @classmethod
    def time_first_epoch(cls, run: Run) -> Measure:
        texts = run.train.texts
        meter, side = Meter(), cls(run)
        with kernels.making_weights():
            side.build()
        ids, _ = inputs.pad(side.tokenizer.encode(texts), range(len(texts)))
        side.model.fit(ids, side.y, batch_size(run.model), validation_split=HELD_OUT, verbose=0)
        return meter.read()
