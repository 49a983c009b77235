"""The character-level convolutional network of Zhang, Zhao and LeCun 2015."""

from typing import Any, Literal, Unpack

import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.core.recipe import Recipe
from keras_textclf.layers.blocks import backwards, convolve, dense, drop, flatten, max_pool
from keras_textclf.layers.lookup import Table
from keras_textclf.models._options import Options, builder
from keras_textclf.models._task import Task
from keras_textclf.text.characters import ALPHABET, CharFeaturizer

RECIPE = Recipe(
    learning_rate=5e-4,
    table_rate=0.05,
    label_power=0.0,
    warmup=0.5,
    predict_tokens=8192,
)
#: The width of each convolution, and of the pooling after it.
STAGES = ((7, 3), (7, 3), (3, 0), (3, 0), (3, 0), (3, 3))
SIZES = {"small": (256, 1024), "large": (1024, 2048)}


@builder
def build_charcnn(
    texts: Any = None,
    labels: Any = None,
    *,
    size: Literal["small", "large"] = "small",
    filters: int | None = None,
    units: int | None = None,
    embedding_dim: int = 128,
    dropout: float = 0.5,
    **options: Unpack[Options],
) -> TextClassifier:
    """Six convolutions and three dense layers on a text's characters, read backwards.

    Args:
        size: The paper's 256 filters and 1,024 units, or its 1,024 and 2,048.
        filters: Of each convolution, in place of those of `size`.
        units: Of each dense layer, in place of those of `size`.
        embedding_dim: The width of a character's vector, where the paper's alphabet does not
            cover the texts and one is learned.

    Example:
        model = ktc.build_charcnn(texts, labels, filters=128)
        model.fit()
        model.classify(["I was charged twice"])
    """
    task = Task("charcnn", texts, labels, options)
    filters, units = filters or SIZES[size][0], units or SIZES[size][1]
    alphabet = CharFeaturizer.learn(task.chunks, task.max_length)
    if alphabet.is_fixed:  # Padding and unknown characters are the two all-zero vectors.
        table = Table.of(
            np.eye(alphabet.size, len(ALPHABET), k=-2), trainable=False, name="one_hot"
        )
    else:
        table = Table(alphabet.size, embedding_dim, 0.2, name="embedding")
    tokens = backwards(*task.lookup("characters", alphabet, table))
    for width, pool in STAGES:
        tokens = convolve(tokens, filters, width, "he_uniform")
        if pool:
            tokens = max_pool(tokens, pool)
    vector = flatten(tokens, -(-alphabet.max_length // 27))
    for _ in range(2):
        vector = drop(dropout)(dense(units, "relu", "he_uniform")(vector))
    return task.classifier(vector, RECIPE)
