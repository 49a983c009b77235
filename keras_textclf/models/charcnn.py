"""The character-level convolutional network of Zhang, Zhao and LeCun 2015."""

from typing import Any, Literal, Unpack

import keras
import numpy as np
from keras.layers import Rescaling

from keras_textclf.backend import Tensor
from keras_textclf.classifier import TextClassifier
from keras_textclf.core.recipe import Recipe
from keras_textclf.layers.blocks import (
    Tokens,
    add,
    backwards,
    convolve,
    dense,
    drop,
    flatten,
    max_over_time,
)
from keras_textclf.layers.lookup import Table
from keras_textclf.models._options import Options, builder
from keras_textclf.models._task import Task
from keras_textclf.text.characters import ALPHABET, CharFeaturizer

RECIPE = Recipe(
    batch_size=64,
    learning_rate=2e-3,
    table_rate=0.03,
    label_power=0.25,
    warmup=1.5,
    epochs=8,
    decay=True,
)
PAPER_RECIPE = Recipe(learning_rate=5e-4, table_rate=0.05, label_power=0.0, warmup=0.5)
#: The width of each convolution, and of the pooling after it.
STAGES = ((7, 3), (7, 3), (3, 0), (3, 0), (3, 0), (3, 3))
#: Filters, units and dropout.
SIZES = {"light": (256, 128, 0.3), "small": (256, 1024, 0.5), "large": (1024, 2048, 0.5)}
#: The weight of the deep paths beside their shortcuts. With more, they memorise a small data set
#: before the first convolution has learned its words.
DEEP_WEIGHT = 0.05


@builder
def build_charcnn(
    texts: Any = None,
    labels: Any = None,
    *,
    size: Literal["light", "small", "large"] = "light",
    filters: int | None = None,
    units: int | None = None,
    embedding_dim: int = 64,
    dropout: float | None = None,
    **options: Unpack[Options],
) -> TextClassifier:
    """Six convolutions and three dense layers on a text's characters.

    Args:
        size: "light" is narrow and has shortcuts, so it learns from a few thousand rows. "small"
            and "large" are the paper's networks exactly, and need far more.
        filters: Of each convolution; in the light network, those after the first have an eighth
            as many. By default 256, or 1,024 if large.
        units: Of the hidden dense layers. By default 128, 1,024 or 2,048.
        embedding_dim: The width of a character's vector, where the paper's alphabet does not
            cover the texts and one is learned.
        dropout: The share of the dense layers' values that training drops. By default 0.3, or
            0.5 in the paper's networks.

    Example:
        model = ktc.build_charcnn(texts, labels, filters=128)
        model.fit()
        model.classify(["I was charged twice"])
    """
    task = Task("charcnn", texts, labels, options)
    filters, units = filters or SIZES[size][0], units or SIZES[size][1]
    dropout = SIZES[size][2] if dropout is None else dropout
    alphabet = CharFeaturizer.learn(task.chunks, task.max_length)
    if alphabet.is_fixed:  # Padding and unknown characters are the two all-zero vectors.
        one_hot = np.eye(alphabet.size, len(ALPHABET), k=-2)
        table = Table.of(one_hot, trainable=False, name="one_hot")
    else:
        scale = 0.05 if size == "light" else 0.2
        table = Table(alphabet.size, embedding_dim, scale, name="embedding")
    (characters,) = task.lookup("characters", alphabet, table)
    if size != "light":
        vector = _as_published(characters, alphabet.max_length, filters, units, dropout)
        return task.classifier(vector, PAPER_RECIPE)
    # A one-hot vector moves few weights, so those get larger steps than the layers above.
    characters = characters.map(Rescaling(4.0) if alphabet.is_fixed else drop(dropout))
    return task.classifier(_with_shortcuts(characters, filters, units, dropout), RECIPE)


def _as_published(tokens: Tokens, length: int, filters: int, units: int, dropout: float) -> Tensor:
    tokens = backwards(tokens)
    for width, pool in STAGES:
        tokens = convolve(tokens, filters, width, pool)
    vector = flatten(tokens, -(-length // 27))
    for _ in range(2):
        vector = drop(dropout)(dense(units, "relu", "he_uniform")(vector))
    return vector


def _with_shortcuts(tokens: Tokens, filters: int, units: int, dropout: float) -> Tensor:
    """The same layers, with a way round all but the first, and maxima where the paper flattens."""
    shallow = convolve(tokens, filters, 7, pool=3, gain=0.15)
    deep = convolve(shallow, -(-filters // 8), 7, pool=3, gain=0.3)
    for _ in range(4):
        deep = add(deep, convolve(deep, deep.dim, 3, gain=0.3))
    maxima = [max_over_time(shallow), Rescaling(DEEP_WEIGHT)(max_over_time(deep))]
    vector = drop(dropout)(keras.layers.concatenate(maxima))
    hidden = drop(dropout)(dense(units, "relu")(vector))
    hidden = dense(vector.shape[-1], "relu")(hidden)
    return keras.layers.add([vector, Rescaling(DEEP_WEIGHT)(hidden)])
