"""An LSTM trained against perturbed embeddings (Miyato, Dai and Goodfellow 2017)."""

from dataclasses import replace
from typing import Any, Unpack

import keras
import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.core.recipe import ON_WORDS
from keras_textclf.layers.adversarial import NormalizedTable
from keras_textclf.layers.base import layers_of
from keras_textclf.layers.blocks import bilstm, drop, final_states, mean_over_time, perturbed
from keras_textclf.models._options import WordOptions, builder
from keras_textclf.models._task import Task

RECIPE = replace(
    ON_WORDS, learning_rate=2.5e-3, table_rate=0.015, count_scale=0.0125, label_power=0.1
)


@builder
def build_adversarial_lstm(
    texts: Any = None,
    labels: Any = None,
    *,
    units: int = 64,
    epsilon: float = 6.0,
    dropout: float = 0.5,
    embedding_dropout: float = 0.15,
    **options: Unpack[WordOptions],
) -> TextClassifier:
    """A BiLSTM, read out by its final and mean states, that trains against perturbed embeddings.

    `unlabeled=` texts add the virtual adversarial loss.

    Args:
        units: The width of each direction.
        epsilon: The perturbation's L2 norm for each text; 0 trains the same LSTM without it.

    Example:
        model = ktc.build_adversarial_lstm(texts, labels, epsilon=4.0)
        model.fit()
        model.classify(["I was charged twice"])
    """
    task = Task("adversarial_lstm", texts, labels, options)
    # The table starts smaller than other networks', as its rate is.
    words = task.words(128, NormalizedTable, latent_scale=0.025).map(drop(embedding_dropout))
    if epsilon:
        words = perturbed(words, epsilon)
    forward, backward = bilstm(words, units)
    vector = keras.layers.concatenate(
        [final_states(forward, backward), mean_over_time(forward), mean_over_time(backward)]
    )
    model = task.classifier(drop(dropout)(vector), RECIPE)
    for table in layers_of(model, NormalizedTable):
        table.set_counts(getattr(model.featurizers["words"], "counts", np.ones(table.size)))
    model.memory.unlabeled = task.unlabeled if epsilon else None
    return model
