"""Stock Keras, as in its own examples: `TextVectorization` to one length, and built-in layers.

Padding is not masked, as it is not there; a mask would make these models slower.
"""

import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from keras import layers, ops

from tools.speed.data import Rows
from tools.speed.settings import HELD_OUT, MOST_EPOCHS, PATIENCE, SIZES, batch_size
from tools.speed.sides.keras_side import KerasSide


def textcnn(x: Any, size: dict[str, Any]) -> Any:
    convolutions = (
        layers.Conv1D(size["filters"], width, padding="same", activation="relu")
        for width in size["kernel_sizes"]
    )
    return layers.Concatenate()([layers.GlobalMaxPooling1D()(conv(x)) for conv in convolutions])


def bilstm(x: Any, size: dict[str, Any]) -> Any:
    return layers.Bidirectional(layers.LSTM(size["units"]))(x)


def _states(x: Any, size: dict[str, Any], merge_mode: str | None) -> Any:
    lstm = layers.LSTM(size["units"], return_sequences=True)
    return layers.Bidirectional(lstm, merge_mode=merge_mode)(x)


def bilstm_attention(x: Any, size: dict[str, Any]) -> Any:
    states = _states(x, size, "sum")
    scores = layers.Flatten()(layers.Dense(1, use_bias=False)(ops.tanh(states)))
    return ops.tanh(layers.Dot(axes=1)([layers.Softmax()(scores), states]))


def rcnn(x: Any, size: dict[str, Any]) -> Any:
    forward, backward = _states(x, size, None)
    left = layers.ZeroPadding1D((1, 0))(forward[:, :-1])
    right = layers.ZeroPadding1D((0, 1))(backward[:, 1:])
    x = layers.Dense(size["filters"], activation="tanh")(layers.Concatenate()([left, x, right]))
    return layers.GlobalMaxPooling1D()(x)


BODIES = {body.__name__: body for body in (textcnn, bilstm, bilstm_attention, rcnn)}


class StockKeras(KerasSide):
    @cached_property
    def words(self) -> int:
        """Its own tokenizer finds more words than ours, which would slow its optimizer."""
        return len(self.data.vocabulary()) + 2

    @cached_property
    def vectorizer(self) -> layers.TextVectorization:
        shape = self.data.shape
        vectorizer = layers.TextVectorization(
            self.words,
            split="character" if shape.chinese else "whitespace",
            output_sequence_length=shape.tokens,
        )
        vectorizer.adapt(tf.data.Dataset.from_tensor_slices(self.data.train.texts).batch(1024))
        return vectorizer

    def build(self, name: str) -> None:
        size, self.name = SIZES[name], name
        ids = keras.Input((self.data.shape.tokens,), dtype="int64")
        x = layers.Embedding(self.vectorizer.vocabulary_size(), size["embedding_dim"])(ids)
        x = BODIES[name](layers.Dropout(size["embedding_dropout"])(x), size)
        x = layers.Dropout(size["dropout"])(x)
        self.model = keras.Model(ids, layers.Dense(len(self.data.names), activation="softmax")(x))
        self.model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
        if keras.backend.backend() == "tensorflow":
            text = keras.Input((), dtype="string", name="text")
            self.end_to_end = keras.Model(text, self.model(self.vectorizer(text)))

    def fit(self, rows: Rows, **options: Any) -> None:
        ids = ops.convert_to_numpy(self.vectorizer(rows.texts))
        self.model.fit(ids, self.data.columns(rows.labels), batch_size(self.name), **options)

    def finish(self, name: str) -> None:
        del self.vectorizer
        self.build(name)
        stop = keras.callbacks.EarlyStopping(patience=PATIENCE, restore_best_weights=True)
        options = {"epochs": MOST_EPOCHS, "validation_split": HELD_OUT, "verbose": 0}
        self.fit(self.data.train, callbacks=[stop], **options)

    def _probabilities(self, texts: list[str]) -> np.ndarray:
        return self.end_to_end.predict(tf.constant(texts), verbose=0)

    def labels(self, texts: list[str]) -> np.ndarray:
        return self.data.names[self._probabilities(texts).argmax(axis=1)]

    def predict(self, requests: list[list[str]]) -> None:
        for texts in requests:
            self._probabilities(texts)

    def write_saved_model(self) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        signature = [tf.TensorSpec([None], tf.string, name="text")]
        self.end_to_end.export(folder, input_signature=signature, verbose=False)
        return folder

    def open_tflite(self) -> None:
        converter = tf.lite.TFLiteConverter.from_saved_model(str(self.folder), ["serving_default"])
        self.lite = Interpreter(model_content=converter.convert()).get_signature_runner()
        self.serve_tflite([self.data.train.texts[:1]])

    def serve_tflite(self, requests: list[list[str]]) -> None:
        for texts in requests:
            self.lite(text=np.array([text.encode() for text in texts]))

    def release(self) -> None:
        self.end_to_end = None
        super().release()
