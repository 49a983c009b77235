"""BERT (Devlin et al. 2018), averaged over the text."""

import dataclasses
from typing import Any, Unpack

import keras

from keras_textclf.classifier import TextClassifier
from keras_textclf.core.recipe import Recipe
from keras_textclf.errors import InputError
from keras_textclf.files import PathLike
from keras_textclf.layers.blocks import Tokens, mean_over_time
from keras_textclf.layers.lookup import Frozen, NonZero, Table
from keras_textclf.layers.seeds import initializer
from keras_textclf.models._options import Options, builder
from keras_textclf.models._task import Task
from keras_textclf.pretrained.encoders import Checkpoint, load_encoder
from keras_textclf.pretrained.presets import choose_preset, fit_featurizer

FINE_TUNING = Recipe(
    batch_size=32,
    learning_rate=1e-4,
    table_rate=1e-3,
    table_damping=1e-8,
    label_power=0.2,
    label_smoothing=0.0,
    warmup=0.3,
    epochs=2,
    decay=True,
    refit=False,
    refit_rate=0.3,
    cross_validate_below=300,
    predict_tokens=2048,
)
#: The rate falls in proportion once the width times the trained layers passes this.
_SMALL_ENCODER = 3072
FROZEN = Recipe(learning_rate=3e-3, patience=3, label_smoothing=0.0, predict_tokens=2048)
#: The new linear layer learns this many times as fast as the pretrained ones.
_HEAD_GAIN = 40.0
#: Of every text's vector, so that a logit says how well the text lines up with its label.
_VECTOR_LENGTH = 10.0
#: The names of the input and of the pretrained layer.
PIECES, ENCODER = "pieces", "encoder_blocks"


@builder
def build_bert(
    texts: Any = None,
    labels: Any = None,
    *,
    preset: str | PathLike | None = None,
    layers: int | None = None,
    frozen_layers: int | None = None,
    trainable: bool = True,
    dropout: float = 0.1,
    **options: Unpack[Options],
) -> TextClassifier:
    """A pretrained BERT, RoBERTa or the like, averaged over the text. It needs the `bert` extra.

    Args:
        preset: A Hugging Face name, perhaps with `@revision`; a keras-hub name; or a folder. By
            default the texts decide.
        layers: How many of its layers are kept, from the first on. By default all are.
        frozen_layers: How many of those stay as they are, with the word table. They read each
            training text once.
        trainable: Whether it is fine-tuned. If not, it reads each text once, and the head trains.
        dropout: The share of the encoder's values that fine-tuning drops.

    Example:
        model = ktc.build_bert(texts, labels, trainable=False)
        model.fit()
        model.classify(["I was charged twice"])
    """
    task = Task("bert", texts, labels, options)
    preset = preset or choose_preset(task.chunks)
    checkpoint = load_encoder(preset, layers, dropout if trainable else 0.0)
    featurizer = fit_featurizer(checkpoint, str(preset), task.chunks, task.max_length)
    checkpoint = dataclasses.replace(checkpoint, featurizer=featurizer)
    if (frozen := frozen_layers or 0) >= len(checkpoint.encoder.blocks):
        raise InputError(
            f"frozen_layers is {frozen}, which leaves none of {len(checkpoint.encoder.blocks)} "
            "layers to fine-tune. To train only the head, give trainable=False."
        )
    model = fine_tuning_model(task, checkpoint, frozen) if trainable else _frozen(task, checkpoint)
    model.memory.encoder_words = checkpoint.words
    return model


def fine_tuning_model(
    task: Task, checkpoint: Checkpoint, frozen: int = 0, normalized: bool = True
) -> TextClassifier:
    encoder, pieces = checkpoint.encoder, _pieces(task, checkpoint, trainable=not frozen)
    if frozen:
        encoder.freeze(frozen)
        lower = Frozen()(encoder(pieces.sequence(), pieces.mask, part="lower"))
        mask = NonZero()(lower)
        vector = mean_over_time(Tokens.of(encoder(lower, mask, part="upper"), mask))
    else:
        vector = mean_over_time(pieces.through(encoder))
    share = min(_SMALL_ENCODER / (encoder.width * (len(encoder.blocks) - frozen)), 1)
    recipe = FINE_TUNING.at_rate(share * FINE_TUNING.learning_rate)
    gain = _HEAD_GAIN
    if normalized:
        vector, gain = keras.layers.UnitNormalization()(vector), gain * _VECTOR_LENGTH
    start = initializer("random_normal", stddev=0.02 / _HEAD_GAIN)
    return task.classifier(keras.layers.Rescaling(gain)(vector), recipe, start)


def _frozen(task: Task, checkpoint: Checkpoint) -> TextClassifier:
    checkpoint.encoder.trainable = False
    pieces = _pieces(task, checkpoint, trainable=False)
    vector = mean_over_time(pieces.through(checkpoint.encoder))
    features = Frozen()(keras.layers.Reshape((1, pieces.dim))(vector))
    return task.classifier(keras.layers.Reshape((pieces.dim,))(features), FROZEN, "zeros")


def _pieces(task: Task, checkpoint: Checkpoint, trainable: bool) -> Tokens:
    checkpoint.encoder.name = ENCODER
    table = Table.of(checkpoint.word_table, trainable=trainable, name="embedding")
    return task.lookup(PIECES, checkpoint.featurizer, table)[0]
