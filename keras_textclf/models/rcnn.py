"""The recurrent convolutional network of Lai et al. 2015."""

from typing import Any, Unpack

import keras

from keras_textclf.classifier import TextClassifier
from keras_textclf.layers.pooling import ProjectedMaxPool
from keras_textclf.layers.recurrent import Contexts
from keras_textclf.models._options import WordOptions, builder
from keras_textclf.models._task import Task
from keras_textclf.training.recipe import Recipe

RECIPE = Recipe(predict_tokens=32_768)


@builder
def build_rcnn(
    texts: Any = None,
    labels: Any = None,
    *,
    units: int = 64,
    filters: int = 256,
    dropout: float = 0.5,
    embedding_dropout: float = 0.3,
    **options: Unpack[WordOptions],
) -> TextClassifier:
    """Each word between its left and right contexts, projected to `filters` and max-pooled."""
    task = Task("rcnn", texts, labels, options)
    rows, index, keep = task.words(default_dim=128)
    rows = keras.layers.Dropout(embedding_dropout)(rows)
    contexts = Contexts(units, words=False)(rows, index, keep)
    vector = ProjectedMaxPool(filters)(contexts, keep, rows, index)
    return task.classifier(keras.layers.Dropout(dropout)(vector), RECIPE)
