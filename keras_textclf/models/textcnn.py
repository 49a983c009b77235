"""TextCNN (Kim 2014): convolutions of several widths, then the maximum over time."""

from collections.abc import Sequence
from typing import Any, Unpack

import keras

from keras_textclf.classifier import TextClassifier
from keras_textclf.errors import InputError
from keras_textclf.layers.convolution import ConvMaxPool
from keras_textclf.models._options import WordOptions, builder
from keras_textclf.models._task import Task
from keras_textclf.training.recipe import Recipe

RECIPE = Recipe(predict_tokens=32_768, skips_padding=True)


@builder
def build_textcnn(
    texts: Any = None,
    labels: Any = None,
    *,
    filters: int = 100,
    kernel_sizes: Sequence[int] = (2, 3, 4),
    dropout: float = 0.5,
    embedding_dropout: float = 0.3,
    **options: Unpack[WordOptions],
) -> TextClassifier:
    """`filters` of each width in `kernel_sizes`. `embeddings_mode="both"` is Kim's two channels."""
    if not kernel_sizes:
        raise InputError("kernel_sizes is empty; give at least one width.")
    task = Task("textcnn", texts, labels, options)
    rows, index, keep = task.words(default_dim=128)
    rows = keras.layers.Dropout(embedding_dropout)(rows)
    pooled = [ConvMaxPool(filters, size)(rows, index, keep) for size in kernel_sizes]
    vector = keras.layers.Concatenate()(pooled)
    return task.classifier(keras.layers.Dropout(dropout)(vector), RECIPE)
