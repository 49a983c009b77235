"""A stacked bidirectional LSTM, read out at the ends of every layer."""

from typing import Any, Unpack

import keras

from keras_textclf.classifier import TextClassifier
from keras_textclf.core.recipe import Recipe
from keras_textclf.layers.blocks import bilstm, concatenate, drop, final_states
from keras_textclf.models._options import WordOptions, builder
from keras_textclf.models._task import Task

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
    """A stack of bidirectional LSTMs, read out by the final states of every layer and direction.

    Args:
        units: The width of each direction.
        layers: The height of the stack.

    Example:
        model = ktc.build_bilstm(texts, labels, layers=1)
        model.fit()
        model.classify(["I was charged twice"])
    """
    task = Task("bilstm", texts, labels, options)
    tokens = task.words(default_dim=128).map(drop(embedding_dropout))
    states = []
    for _ in range(layers):
        forward, backward = bilstm(tokens, units)
        states.append(final_states(forward, backward))
        tokens = concatenate(forward, backward)
    return task.classifier(drop(dropout)(keras.layers.concatenate(states)), RECIPE)
