"""The graphs that the two exports share: text to probabilities, and the label table."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from keras_textclf.backend import Tensor
from keras_textclf.backend.base import exporting
from keras_textclf.core.network import Network
from keras_textclf.export.graph_ops import GraphOps

_SMALL_WEIGHT = 250_000


def probabilities_of(model: Network, codes: Tensor, batch: int | None) -> Tensor:
    xp, inputs = GraphOps(), {}
    for name, featurizer in model.featurizers.items():
        ids = featurizer.pad(xp, featurizer.encode(xp, codes))
        if batch is not None:  # TFLite's loops need the batch size spelled out.
            ids = tf.reshape(ids, [batch, -1, *featurizer.shape[1:]])
        inputs[name] = tf.ensure_shape(ids, [batch, *featurizer.shape])
    # Small weights go into the graph as constants, where their transposes and casts are folded.
    with tf.init_scope():
        small = [(v, v.numpy()) for v in model.weights if math.prod(v.shape) <= _SMALL_WEIGHT]
    token = exporting.set(True)
    try:
        with keras.StatelessScope(small):
            return model(inputs, training=False)
    finally:
        exporting.reset(token)


def metadata_of(model: Network) -> bytes:
    """What a client needs to read the probabilities, as UTF-8 JSON."""
    fields = {
        "label_names": model.label_names,
        "thresholds": model.thresholds.tolist(),
        "multi_label": model.multi_label,
        "architecture": model.description.architecture,
        "max_length": model.max_length,
        "text_columns": model.text_columns,
        "text_joiner": model.text_joiner,
    }
    return json.dumps(fields, ensure_ascii=False).encode()


def save_signatures(
    folder: Path, signatures: dict[str, tuple[Callable[..., Any], list[tf.TensorSpec]]]
) -> None:
    """Write a SavedModel that holds these functions and the weights that they use, nothing else."""
    traced = {
        name: tf.function(function, autograph=False).get_concrete_function(*specs)
        for name, (function, specs) in signatures.items()
    }
    module = tf.Module()
    module.weights = list({id(v): v for f in traced.values() for v in f.variables}.values())
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(folder), signatures=traced, options=options)
