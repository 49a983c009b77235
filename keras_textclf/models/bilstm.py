"""A stacked bidirectional LSTM, read out at the ends of every layer."""

from typing import Any, Unpack

import keras

from keras_textclf.classifier import TextClassifier
from keras_textclf.layers.pooling import FinalStates
from keras_textclf.layers.recurrent import BiLSTM
from keras_textclf.models._options import WordOptions, builder
from keras_textclf.models._task import Task
from keras_textclf.training.recipe import Recipe

RECIPE = Recipe(predict_tokens=32_768)


@builder
def build_bilstm(
    texts: Any = None,
    labels: Any = None,
    *,
    units: int = 64,
    layers: int = 2,
    dropout: float = 0.5,
    embedding_dropout: float = 0.3,
    **options: Unpack[WordOptions],
) -> TextClassifier:
    """The final states of both directions of all `layers`, concatenated."""
    task = Task("bilstm", texts, labels, options)
    x, index, keep = task.words(default_dim=128)
    x = keras.layers.Dropout(embedding_dropout)(x)
    states = []
    for _ in range(layers):
        forward, backward = BiLSTM(units)(x, index, keep)
        states.append(FinalStates()(forward, backward, keep))
        x, index = keras.layers.Concatenate()([forward, backward]), None
    vector = keras.layers.Concatenate()(states)
    return task.classifier(keras.layers.Dropout(dropout)(vector), RECIPE)
