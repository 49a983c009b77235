"""A bidirectional LSTM with attention (Zhou et al. 2016)."""

from typing import Any, Unpack

import keras

from keras_textclf.backend import Tensor
from keras_textclf.classifier import TextClassifier
from keras_textclf.layers.pooling import AttentionPooling
from keras_textclf.layers.recurrent import BiLSTM
from keras_textclf.models._options import WordOptions, builder
from keras_textclf.models._task import Task
from keras_textclf.training.recipe import Recipe

RECIPE = Recipe(predict_tokens=32_768)


@builder
def build_bilstm_attention(
    texts: Any = None,
    labels: Any = None,
    *,
    units: int = 96,
    dropout: float = 0.5,
    embedding_dropout: float = 0.3,
    **options: Unpack[WordOptions],
) -> TextClassifier:
    """The two directions are summed, and attention averages them. See `model.attention`."""
    task = Task("bilstm_attention", texts, labels, options)
    rows, index, keep = task.words(default_dim=128)
    vector = attend(keras.layers.Dropout(embedding_dropout)(rows), index, keep, units)
    return task.classifier(keras.layers.Dropout(dropout)(vector), RECIPE)


def attend(rows: Tensor, index: Tensor, keep: Tensor, units: int) -> Tensor:
    states = keras.layers.Add()(list(BiLSTM(units)(rows, index, keep)))
    return AttentionPooling(name="attention")(states, keep)[0]
