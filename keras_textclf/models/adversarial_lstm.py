"""An LSTM trained against perturbed embeddings (Miyato, Dai and Goodfellow 2017)."""

from typing import Any, Unpack

import keras
import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.layers.adversarial import NormalizedTable, Perturbation
from keras_textclf.layers.pooling import FinalStates
from keras_textclf.layers.recurrent import BiLSTM
from keras_textclf.models._options import WordOptions, builder
from keras_textclf.models._task import Task
from keras_textclf.training.recipe import Recipe
from keras_textclf.training.step import layers_of

RECIPE = Recipe(table_rate=0.02)


@builder
def build_adversarial_lstm(
    texts: Any = None,
    labels: Any = None,
    *,
    units: int = 128,
    epsilon: float = 3.0,
    dropout: float = 0.5,
    embedding_dropout: float = 0.3,
    **options: Unpack[WordOptions],
) -> TextClassifier:
    """`epsilon` is the perturbation's L2 norm for each text; 0 trains the same LSTM without it.

    `unlabeled=` texts add the virtual adversarial loss.
    """
    task = Task("adversarial_lstm", texts, labels, options)
    rows, index, keep = task.words(default_dim=64, kind=NormalizedTable)
    rows = keras.layers.Dropout(embedding_dropout)(rows)
    if epsilon:
        rows, index = Perturbation(epsilon)(rows, index)
    vector = FinalStates()(*BiLSTM(units)(rows, index, keep), keep)
    model = task.classifier(keras.layers.Dropout(dropout)(vector), RECIPE)
    for table in layers_of(model, NormalizedTable):
        table.set_counts(getattr(model.featurizers["words"], "counts", np.ones(table.size)))
    model.parts.unlabeled = task.unlabeled if epsilon else None
    return model
