"""Copying a model's graph, with other rows in its tables or more columns in its head."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.data.labels import LabelSet
from keras_textclf.layers.adversarial import NormalizedTable
from keras_textclf.layers.bag import FeatureWeights
from keras_textclf.layers.lookup import Table
from keras_textclf.models._options import builder
from keras_textclf.text.ngrams import BagFeaturizer
from keras_textclf.text.vocabulary import UNKNOWN
from keras_textclf.training.step import layers_of, source_of

#: By input name: its new featurizer, and for each of that one's first ids the id it had before.
Vocabularies = Mapping[str, tuple[Any, np.ndarray]]


def tables_of(model: TextClassifier, name: str) -> list[Table]:
    """The tables in which the input `name` is looked up."""
    return [t for t in layers_of(model, Table) if source_of(source_of(t)).name == name]


@builder
def graph_from(config: dict[str, Any], *, seed: int) -> keras.Model:
    """A new graph whose layers take their shapes from the edited config, not the recorded ones."""
    layers = [{**layer, "build_config": None} for layer in config["layers"]]
    return keras.Model.from_config({**config, "layers": layers})


def reshaped(
    model: TextClassifier, vocabularies: Vocabularies, labels: LabelSet | None = None
) -> TextClassifier:
    """A compiled copy with these vocabularies, and with `labels`, which begin with the model's.

    A new word starts as what stood in for it: the unknown word's row, or nothing in a bag.
    """
    labels = labels or model.parts.labels
    tables = {t.name: new for name, new in vocabularies.items() for t in tables_of(model, name)}
    config = model.get_config()["graph"]
    for layer in config["layers"]:
        if layer["name"] in tables:
            layer["config"]["size"] = tables[layer["name"]][0].size
        elif layer["name"] == "logits":
            layer["config"]["units"] = len(labels.names)
    graph = graph_from(config, seed=model.parts.seed)
    for old in model.layers:
        new = graph.get_layer(old.name)
        if old.name in tables:
            _copy_rows(old, new, *tables[old.name])
        elif old.name in ("logits", "probabilities"):
            _copy_columns(old, new)
        else:
            new.set_weights(old.get_weights())
    featurizers = model.featurizers | {name: new[0] for name, new in vocabularies.items()}
    parts = dataclasses.replace(model.parts, featurizers=featurizers, labels=labels, held_out=None)
    copy = TextClassifier(graph.input, graph.output, parts, model.name)
    copy.compile()
    return copy


def _copy_rows(old: Table, new: Table, featurizer: Any, kept: np.ndarray) -> None:
    rows = old.table.numpy()
    if isinstance(new, FeatureWeights):
        new.set_counts(featurizer.counts)
    values = new.table.numpy().copy()
    if not isinstance(featurizer, BagFeaturizer):
        values[len(kept) :] = rows[UNKNOWN]
    values[: len(kept)] = rows[kept]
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
