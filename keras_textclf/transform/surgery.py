"""Copying a model's graph, with other words in its tables or more columns in its head."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.core.network import LOGITS
from keras_textclf.heads import Head
from keras_textclf.layers.adversarial import NormalizedTable
from keras_textclf.layers.bag import FeatureWeights
from keras_textclf.layers.base import layers_of, source_of
from keras_textclf.layers.bert import Encoder
from keras_textclf.layers.lookup import Table
from keras_textclf.layers.seeds import seeded
from keras_textclf.models.bert import ENCODER, PIECES
from keras_textclf.pretrained.encoders import Checkpoint
from keras_textclf.text.ngrams import BagFeaturizer
from keras_textclf.text.pieces import PieceFeaturizer
from keras_textclf.text.vocabulary import UNKNOWN

#: By input name: its new featurizer, and for each of that one's first ids the id it had before.
Vocabularies = Mapping[str, tuple[Any, np.ndarray]]


def tables_of(model: TextClassifier, name: str) -> list[Table]:
    """The tables in which the input `name` is looked up."""
    tables = layers_of(model, Table)
    return [table for table in tables if source_of(model, source_of(model, table)).name == name]


def pieces_of(model: TextClassifier) -> list[str]:
    """The names of the inputs that feed a pretrained encoder."""
    return [name for name, one in model.featurizers.items() if isinstance(one, PieceFeaturizer)]


def encoder_of(model: TextClassifier) -> Encoder:
    """The model's pretrained encoder; of an ensemble, the first."""
    # In an ensemble, the names of a member's layers share a prefix.
    return model.get_layer(pieces_of(model)[0].replace(PIECES, ENCODER))


def checkpoint_of(model: TextClassifier) -> Checkpoint:
    """That encoder as it now is, with its tokenizer and a copy of its word table."""
    name = pieces_of(model)[0]
    pieces: Any = model.featurizers[name]
    table = tables_of(model, name)[0].table.numpy()
    return Checkpoint(pieces, table, encoder_of(model), model.memory.encoder_words)


def graph_from(config: dict[str, Any], *, seed: int) -> keras.Model:
    """A new graph whose layers take their shapes from the edited config, not the recorded ones."""
    layers = [{**layer, "build_config": None} for layer in config["layers"]]
    with seeded(seed):
        return keras.Model.from_config({**config, "layers": layers})


def reshaped(
    model: TextClassifier, vocabularies: Vocabularies, head: Head | None = None
) -> TextClassifier:
    """A compiled copy with these vocabularies, and a `head` whose labels begin with its own.

    A new word starts as what stood in for it: the unknown word's vector, or nothing in a bag.
    """
    head = head or model.head
    tables = {t.name: new for name, new in vocabularies.items() for t in tables_of(model, name)}
    config = model.get_config()["graph"]
    for layer in config["layers"]:
        if layer["name"] in tables:
            layer["config"]["size"] = tables[layer["name"]][0].size
        elif layer["name"] == LOGITS:
            layer["config"]["units"] = len(head.names)
    graph = graph_from(config, seed=model.description.seed)
    for old in model.layers:
        new = graph.get_layer(old.name)
        if old.name in tables:
            _copy_vectors(old, new, *tables[old.name])
        elif old is model.logits_layer:
            _copy_columns(old, new)
        elif old is model.calibration:
            new.thresholds.assign(head.default_thresholds)
            _copy_columns(old, new)
        else:
            new.set_weights(old.get_weights())
    featurizers = model.featurizers | {name: new[0] for name, new in vocabularies.items()}
    description = dataclasses.replace(model.description, featurizers=featurizers, head=head)
    copy = TextClassifier(graph.input, graph.output, description, model.name)
    copy.memory = dataclasses.replace(model.memory, held_out=None, refit=None, counted=None)
    copy.compile()
    return copy


def carry_description(teacher: TextClassifier, student: TextClassifier) -> None:
    """Give a new model the other's text columns and thresholds, and its record of learned rows."""
    student.description.text_columns = teacher.text_columns
    student.description.text_joiner = teacher.text_joiner
    student.description.learned |= teacher.description.learned
    student.calibration.thresholds.assign(teacher.thresholds)


def _copy_vectors(old: Table, new: Table, featurizer: Any, kept: np.ndarray) -> None:
    vectors = old.table.numpy()
    if isinstance(new, FeatureWeights):
        new.set_counts(featurizer.counts)
    values = new.table.numpy().copy()
    if not isinstance(featurizer, BagFeaturizer):
        values[len(kept) :] = vectors[UNKNOWN]
    values[: len(kept)] = vectors[kept]
    new.table.assign(values)
    if isinstance(new, NormalizedTable):
        # The statistics stay as they were, and with them the outputs, until training renews them.
        new.frequency.assign(featurizer.counts[:, None])
        new.mean.assign(old.mean.numpy())
        new.inverse_deviation.assign(old.inverse_deviation.numpy())


def _copy_columns(old: keras.Layer, new: keras.Layer) -> None:
    for source, target in zip(old.get_weights(), new.weights, strict=True):
        if source.ndim:
            source = np.concatenate([source, target.numpy()[..., source.shape[-1] :]], axis=-1)
        target.assign(source)
