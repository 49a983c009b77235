"""ELMo (Peters et al. 2018): a learned mix of a pretrained biLM's layers, read by a BiLSTM."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from keras.layers import Rescaling

from keras_textclf.classifier import TextClassifier
from keras_textclf.core.recipe import ON_WORDS
from keras_textclf.files import PathLike
from keras_textclf.layers.bilm import ScalarMix
from keras_textclf.layers.blocks import Tokens, add, attention, bilstm, concatenate, drop
from keras_textclf.layers.lookup import Frozen, NonZero, Table
from keras_textclf.models._options import Options, builder
from keras_textclf.models._task import PRETRAINED_SCALE, Task
from keras_textclf.pretrained.elmo import DEFAULT_SOURCE, load_elmo
from keras_textclf.pretrained.elmo_words import ElmoWords
from keras_textclf.text.characters import ElmoFeaturizer, ElmoWordFeaturizer

RECIPE = replace(
    ON_WORDS,
    batch_size=64,
    learning_rate=2e-3,
    table_rate=0.015,
    label_power=0.15,
    predict_tokens=2048,
)
#: Brings the word vectors to the size of the biLM's.
_WORD_GAIN = 12.0
_WORD_DIM = 128


@builder
def build_elmo(
    texts: Any = None,
    labels: Any = None,
    *,
    source: str | PathLike = DEFAULT_SOURCE,
    trainable: bool = False,
    units: int = 96,
    dropout: float = 0.3,
    **options: Unpack[Options],
) -> TextClassifier:
    """A pretrained biLM, a learned mix of its layers beside trained word vectors, then a BiLSTM
    with attention.

    Args:
        source: A folder with AllenNLP's options and weights files, or a TF-Hub handle or folder.
        trainable: Whether the biLM is fine-tuned. If not, it reads each training text once.
        units: The width of each direction of the BiLSTM.

    Example:
        model = ktc.build_elmo(texts, labels, source="my_elmo")
        model.fit()
        model.classify(["I was charged twice"])
    """
    task = Task("elmo", texts, labels, options)
    bilm = load_elmo(source)
    bilm.trainable = trainable
    layers = bilm(task.input("elmo", ElmoFeaturizer.learn(task.chunks, task.max_length)))
    if not trainable:
        layers = Frozen()(layers)
    in_context = Tokens.of(ScalarMix()(layers), NonZero()(layers))
    words = _words(task, ElmoWords.load(source)).map(Rescaling(_WORD_GAIN))
    tokens = concatenate(in_context, words.with_sequence(words.sequence())).map(drop(dropout))
    vector = attention(add(*bilstm(tokens, units)))
    return task.classifier(drop(dropout)(vector), RECIPE)


def _words(task: Task, pretrained: ElmoWords | None) -> Tokens:
    """Vectors that train on the rows, beside any pretrained ones, which stay as they are."""
    featurizer, own = task.latent_words(ElmoWordFeaturizer, _WORD_DIM)
    if pretrained is None:
        return task.lookup("words", featurizer, Table.of(own, name="embedding"))[0]
    featurizer, static = pretrained.added_to(featurizer)
    tables = (
        Table.of(np.pad(own, [(0, len(static) - len(own)), (0, 0)]), name="embedding"),
        Table.of(static * PRETRAINED_SCALE, trainable=False, name="static_embedding"),
    )
    return concatenate(*task.lookup("words", featurizer, *tables))
