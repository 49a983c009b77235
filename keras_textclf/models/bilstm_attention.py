"""A bidirectional LSTM with attention (Zhou et al. 2016)."""

from dataclasses import replace
from typing import Any, Unpack

from keras.layers import Rescaling

from keras_textclf.classifier import TextClassifier
from keras_textclf.core.recipe import ON_WORDS
from keras_textclf.layers.blocks import add, attention, bilstm, drop
from keras_textclf.models._options import WordOptions, builder
from keras_textclf.models._task import WORD_GAIN, Task

RECIPE = replace(ON_WORDS, learning_rate=2.2e-3, table_rate=0.03, label_power=0.15)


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
    """A BiLSTM whose directions are summed, and then averaged by attention.

    `model.attention(text)` gives each word's weight.

    Args:
        units: The width of each direction.

    Example:
        model = ktc.build_bilstm_attention(texts, labels, units=64)
        model.fit()
        model.classify(["I was charged twice"])
    """
    task = Task("bilstm_attention", texts, labels, options)
    words = task.words(default_dim=128).map(Rescaling(WORD_GAIN)).map(drop(embedding_dropout))
    vector = attention(add(*bilstm(words, units)))
    return task.classifier(drop(dropout)(vector), RECIPE)
