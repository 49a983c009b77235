"""An LSTM trained against perturbed embeddings (Miyato, Dai and Goodfellow 2017)."""

from typing import Any, Unpack

import keras
import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.layers.adversarial import NormalizedTable, Perturbation
from keras_textclf.layers.pooling import FinalStates, MeanOverTime
from keras_textclf.layers.recurrent import BiLSTM
from keras_textclf.models._options import WordOptions, builder
from keras_textclf.models._task import Task
from keras_textclf.training.recipe import Recipe
from keras_textclf.training.step import layers_of

RECIPE = Recipe(learning_rate=1e-3, table_rate=0.006, label_power=0.25, predict_tokens=32_768)


@builder
def build_adversarial_lstm(
    texts: Any = None,
    labels: Any = None,
    *,
    units: int = 64,
    epsilon: float = 6.0,
    dropout: float = 0.5,
    embedding_dropout: float = 0.3,
    **options: Unpack[WordOptions],
) -> TextClassifier:
    """A bidirectional LSTM, read out by its final and its mean states.

    `epsilon` is the perturbation's L2 norm for each text; 0 trains the same LSTM without it.
    `unlabeled=` texts add the virtual adversarial loss.
    """
    task = Task("adversarial_lstm", texts, labels, options)
    rows, index, keep = task.words(default_dim=128, kind=NormalizedTable)
    rows = keras.layers.Dropout(embedding_dropout)(rows)
    if epsilon:
        rows, index = Perturbation(epsilon)(rows, index)
    forward, backward = BiLSTM(units)(rows, index, keep)
    means = [MeanOverTime()(states, keep) for states in (forward, backward)]
    vector = keras.layers.Concatenate()([FinalStates()(forward, backward, keep), *means])
    model = task.classifier(keras.layers.Dropout(dropout)(vector), RECIPE)
    for table in layers_of(model, NormalizedTable):
        table.set_counts(getattr(model.featurizers["words"], "counts", np.ones(table.size)))
    model.parts.unlabeled = task.unlabeled if epsilon else None
    return model
