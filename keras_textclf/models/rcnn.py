"""The recurrent convolutional network of Lai et al. 2015."""

from dataclasses import replace
from typing import Any, Unpack

from keras_textclf.classifier import TextClassifier
from keras_textclf.core.recipe import ON_WORDS
from keras_textclf.layers.blocks import contexts, drop, tanh_max_over_time
from keras_textclf.models._options import WordOptions, builder
from keras_textclf.models._task import Task

RECIPE = replace(ON_WORDS, learning_rate=1.5e-3)


@builder
def build_rcnn(
    texts: Any = None,
    labels: Any = None,
    *,
    units: int = 64,
    filters: int = 256,
    dropout: float = 0.5,
    embedding_dropout: float = 0.2,
    **options: Unpack[WordOptions],
) -> TextClassifier:
    """An RCNN: each word between its left and right contexts, projected and max-pooled.

    Args:
        units: The width of each context.
        filters: The width of the projection.

    Example:
        model = ktc.build_rcnn(texts, labels, filters=128)
        model.fit()
        model.classify(["I was charged twice"])
    """
    task = Task("rcnn", texts, labels, options)
    words = task.words(default_dim=128).map(drop(embedding_dropout))
    vector = tanh_max_over_time(contexts(words, units), words, filters)
    return task.classifier(drop(dropout)(vector), RECIPE)
