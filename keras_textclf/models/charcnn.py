"""The character-level convolutional network of Zhang, Zhao and LeCun 2015."""

from typing import Any, Literal, Unpack

import keras
import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.layers.characters import Backwards, FlattenTo, MaskedPool
from keras_textclf.layers.convolution import TokenConv
from keras_textclf.layers.lookup import Table
from keras_textclf.models._options import Options, builder
from keras_textclf.models._task import Task
from keras_textclf.text.characters import ALPHABET, CharFeaturizer
from keras_textclf.training.recipe import Recipe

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
    """`filters` and `units` override `size`. `embedding_dim` is for a learned alphabet."""
    task = Task("charcnn", texts, labels, options)
    filters, units = filters or SIZES[size][0], units or SIZES[size][1]
    alphabet = CharFeaturizer.learn(task.chunks, task.max_length)
    table: Any = Table(alphabet.size, embedding_dim, 0.2, name="embedding")
    if alphabet.is_fixed:  # Padding and unknown characters are the two all-zero rows.
        one_hot = np.eye(alphabet.size, len(ALPHABET), k=-2)
        table = Table(*one_hot.shape, trainable=False, name="one_hot"), one_hot
    ((rows, index, keep),) = task.lookup("characters", alphabet, table)

    x, index = rows, Backwards()(index, keep)
    for width, pool in STAGES:
        x, index = TokenConv(filters, width, "he_uniform")(x, index, keep), None
        if pool:
            x, keep = MaskedPool(pool)(x, keep)
    x = FlattenTo(-(-alphabet.max_length // 27))(x)
    for _ in range(2):
        x = keras.layers.Dense(units, "relu", kernel_initializer="he_uniform")(x)
        x = keras.layers.Dropout(dropout)(x)
    return task.classifier(x, RECIPE)
