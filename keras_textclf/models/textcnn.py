"""TextCNN (Kim 2014): convolutions of several widths, then the maximum over time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import keras

from keras_textclf.classifier import TextClassifier
from keras_textclf.core.recipe import ON_WORDS
from keras_textclf.errors import InputError
from keras_textclf.layers.blocks import conv_max_over_time, drop
from keras_textclf.models._options import WordOptions, builder
from keras_textclf.models._task import Task

RECIPE = replace(ON_WORDS, skips_padding=True)


@builder
def build_textcnn(
    texts: Any = None,
    labels: Any = None,
    *,
    filters: int = 100,
    kernel_sizes: Sequence[int] = (2, 3, 4),
    dropout: float = 0.5,
    embedding_dropout: float = 0.15,
    **options: Unpack[WordOptions],
) -> TextClassifier:
    """A TextCNN: each filter looks for one short phrase, anywhere in the text.

    Args:
        filters: The number of filters of each width.
        kernel_sizes: The widths, in words.

    Example:
        model = ktc.build_textcnn(texts, labels, kernel_sizes=(3, 4, 5))
        model.fit()
        model.classify(["I was charged twice"])
    """
    if not kernel_sizes:
        raise InputError("kernel_sizes is empty; give at least one width.")
    task = Task("textcnn", texts, labels, options)
    words = task.words(default_dim=128).map(drop(embedding_dropout))
    features = [conv_max_over_time(words, filters, width) for width in kernel_sizes]
    vector = keras.layers.concatenate(features)
    return task.classifier(drop(dropout)(vector), RECIPE)
