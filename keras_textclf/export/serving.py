"""The graph that all formats share, from code points to the answer, and what describes it."""

import functools
import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_textclf.backend import Tensor
from keras_textclf.backend.base import exporting
from keras_textclf.backend.tensorflow_tracing import trace
from keras_textclf.core.network import Network
from keras_textclf.core.scope import familiarity_of
from keras_textclf.data.writers import LABEL_JOINER
from keras_textclf.export.graph_ops import GraphOps, LiteOps
from keras_textclf.heads import Head

_SMALL_WEIGHT = 250_000
#: `keras.ops`, but for its argmax, which tells -0.0 from 0.0 with ops that TFLite lacks.
_HEAD_OPS = SimpleNamespace(**{**vars(keras.ops), "argmax": tf.argmax})


class Features(NamedTuple):
    inputs: dict[str, Tensor]
    #: Which texts are longer than the model reads.
    cut: Tensor


def outputs_of(
    model: Network, features: Features, spell: Callable[[Head, Tensor], Tensor]
) -> dict[str, Tensor]:
    """What every export gives for each text. `spell` turns the decided flags into the label."""
    inputs, cut = features
    logits, probabilities = _run(model, inputs)
    if (batch := cut.shape[0]) is not None:
        logits, probabilities = (tf.reshape(x, [batch, -1]) for x in (logits, probabilities))
    with tf.init_scope():
        thresholds, temperature = model.thresholds, model.temperature
    decided = model.head.decide(probabilities, thresholds, _HEAD_OPS)
    score = model.head.confidence(probabilities, decided, _HEAD_OPS)
    outputs = {"probabilities": probabilities, "score": score, "cut": cut}
    if (scope := model.description.scope).threshold is not None:
        familiarity = familiarity_of(model.featurizers, inputs, _HEAD_OPS)
        outputs["scope"] = scope.score(model.head, logits / temperature, familiarity, _HEAD_OPS)
        outputs["refused"] = outputs["scope"] < scope.threshold
        decided &= ~outputs["refused"][:, None]
    return {**outputs, "decided": decided, "label": spell(model.head, decided)}


def featurize(model: Network, codes: Tensor, batch: int | None = None) -> Features:
    """`batch` is 1 if `codes` is known to hold one text."""
    xp, inputs, cuts = (LiteOps() if batch else GraphOps()), {}, []
    for name, featurizer in model.featurizers.items():
        rows = featurizer.encode(xp, codes)
        ids, cut = featurizer.pad(xp, rows), featurizer.is_cut(rows.lengths)
        if batch is not None:  # TFLite's loops need the batch size spelled out.
            ids, cut = tf.reshape(ids, [batch, -1, *featurizer.shape[1:]]), tf.reshape(cut, [batch])
        inputs[name] = tf.ensure_shape(ids, [batch, *featurizer.shape])
        cuts.append(cut)
    return Features(inputs, functools.reduce(tf.logical_or, cuts))


def _run(model: Network, inputs: dict[str, Tensor]) -> list[Tensor]:
    """The logits and the probabilities."""
    # Small weights go into the graph as constants, where their transposes and casts are folded.
    with tf.init_scope():
        small = [(v, v.numpy()) for v in model.weights if math.prod(v.shape) <= _SMALL_WEIGHT]
        graph = keras.Model(model.input, [model.calibration.input, model.output])
    with switched_on(exporting), keras.StatelessScope(small):
        return graph(inputs, training=False)


@contextmanager
def switched_on(flag: ContextVar[bool]) -> Iterator[None]:
    token = flag.set(True)
    try:
        yield
    finally:
        flag.reset(token)


def label_strings(head: Head, decided: Tensor) -> Tensor:
    """For each text, the names of its decided labels with a bar between them; "" for none."""
    names, flags = [str(name) for name in head.names], tf.cast(decided, tf.int32)
    places = flags * tf.range(1, len(names) + 1)
    if not head.multi_label:
        return tf.gather(["", *names], tf.reduce_max(places, axis=1))
    follows = flags * tf.minimum(tf.cumsum(flags, axis=1, exclusive=True), 1)
    spellings = ["", *names, *(LABEL_JOINER + name for name in names)]
    return tf.strings.reduce_join(tf.gather(spellings, places + follows * len(names)), axis=1)


def label_bytes(head: Head, decided: Tensor) -> Tensor:
    """`label_strings` for one text, as UTF-8 [1, n], where a runtime cannot join strings."""
    spellings = [f"{LABEL_JOINER}{name}".encode() for name in head.names]
    owners = np.repeat(np.arange(len(spellings), dtype=np.int32), list(map(len, spellings)))
    flags = tf.gather(tf.reshape(decided, [-1]), owners)
    chosen = tf.gather(np.frombuffer(b"".join(spellings), np.uint8), tf.where(flags)[1:])
    return tf.reshape(chosen, [1, -1])


def metadata_of(model: Network) -> bytes:
    """What a client needs to read the probabilities, as UTF-8 JSON."""
    fields = {
        "label_names": model.label_names,
        "thresholds": model.thresholds.tolist(),
        "scope_threshold": model.scope_threshold,
        "head": model.head.kind,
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
    traced = {name: trace(*signature) for name, signature in signatures.items()}
    module = tf.Module()
    module.weights = list({id(v): v for f in traced.values() for v in f.variables}.values())
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(folder), signatures=traced, options=options)
