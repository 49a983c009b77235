"""A bidirectional LSTM with the maximum over time (Conneau et al. 2017)."""

from dataclasses import replace
from typing import Any, Unpack

import keras
from keras.layers import Rescaling

from keras_textclf.classifier import TextClassifier
from keras_textclf.core.recipe import ON_WORDS
from keras_textclf.layers.blocks import bilstm, concatenate, drop, max_over_time
from keras_textclf.models._options import WordOptions, builder
from keras_textclf.models._task import WORD_GAIN, Task

RECIPE = replace(ON_WORDS, learning_rate=2.2e-3, table_rate=0.03, label_power=0.15)


@builder
def build_bilstm(
    texts: Any = None,
    labels: Any = None,
    *,
    units: int = 96,
    layers: int = 1,
    dropout: float = 0.5,
    embedding_dropout: float = 0.3,
    **options: Unpack[WordOptions],
) -> TextClassifier:
    """One or more bidirectional LSTMs, read out by the maximum of each state over the text.

    Args:
        units: The width of each direction.
        layers: The height of the stack.

    Example:
        model = ktc.build_bilstm(texts, labels, layers=2)
        model.fit()
        model.classify(["I was charged twice"])
    """
    task = Task("bilstm", texts, labels, options)
    tokens = task.words(default_dim=128).map(Rescaling(WORD_GAIN)).map(drop(embedding_dropout))
    maxima = []
    for _ in range(layers):
        tokens = concatenate(*bilstm(tokens, units))
        maxima.append(max_over_time(tokens))
    vector = keras.layers.ReLU()(keras.layers.concatenate(maxima))
    return task.classifier(drop(dropout)(vector), RECIPE)
