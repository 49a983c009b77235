"""ELMo (Peters et al. 2018): a learned mix of a pretrained biLM's layers, read by a BiLSTM."""

from typing import Any, Unpack

import keras

from keras_textclf.classifier import TextClassifier
from keras_textclf.files import PathLike
from keras_textclf.layers.bilm import ScalarMix
from keras_textclf.layers.lookup import Frozen, NonZero
from keras_textclf.models._options import Options, builder
from keras_textclf.models._task import Task
from keras_textclf.models.bilstm_attention import attend
from keras_textclf.pretrained.elmo import DEFAULT_SOURCE, load_elmo
from keras_textclf.text.characters import ElmoFeaturizer
from keras_textclf.training.recipe import Recipe

RECIPE = Recipe(batch_size=32, learning_rate=1e-3, predict_tokens=2048)


@builder
def build_elmo(
    texts: Any = None,
    labels: Any = None,
    *,
    source: str | PathLike = DEFAULT_SOURCE,
    trainable: bool = False,
    units: int = 128,
    dropout: float = 0.3,
    **options: Unpack[Options],
) -> TextClassifier:
    """`source` is a TF-Hub handle or folder, or a folder with the options and weights files."""
    task = Task("elmo", texts, labels, options)
    bilm = load_elmo(source)
    bilm.trainable = trainable
    features = bilm(task.input("elmo", ElmoFeaturizer.learn(task.chunks, task.max_length)))
    if not trainable:
        features = Frozen()(features)
    x = keras.layers.Dropout(dropout)(ScalarMix()(features))
    vector = attend(x, None, NonZero()(features), units)
    return task.classifier(keras.layers.Dropout(dropout)(vector), RECIPE)
