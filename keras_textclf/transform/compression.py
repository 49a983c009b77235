"""A smaller encoder from a fine-tuned one: narrower word vectors, fewer feed-forward units, fewer
layers, and weights of 4 bits."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_textclf.backend import Tensor
from keras_textclf.classifier import TextClassifier
from keras_textclf.data.examples import in_chunks
from keras_textclf.layers.base import given, layers_of
from keras_textclf.layers.seeds import seeded
from keras_textclf.models._task import Lessons, Task
from keras_textclf.models.bert import fine_tuning_model
from keras_textclf.pretrained.encoders import Checkpoint
from keras_textclf.text.arrays import NUMPY
from keras_textclf.transform.encoder_shapes import Shape, is_cut
from keras_textclf.transform.pruning import expected_counts
from keras_textclf.transform.rounding import rounded_kernel, rounded_table, solve_damped
from keras_textclf.transform.surgery import carry_description, checkpoint_of, tables_of
from keras_textclf.transform.teaching import Course

#: The tokens on which the layers' inputs are measured.
_MEASURED_TOKENS = 12_000
#: In choosing what narrower vectors keep, no piece counts as more than this many.
_MOST_WEIGHT = 30
#: A few texts would overfit that choice, so all pieces share what they lack of this many.
_LEAST_USAGE = 10_000


def compress(
    model: TextClassifier,
    shape: Shape,
    course: Course,
    deadline: float = math.inf,
    **options: Any,
) -> TextClassifier:
    """A copy of this shape with 4-bit weights. One that `is_cut` is taught the `course` by
    `deadline`, with these options of `fit`."""
    small = _reduced(model, shape, course.texts)
    small.memory.taught_on = course.texts
    if is_cut(model, shape):
        course.teach(small, deadline, **options)
    _round_to_four_bits(small, course.texts)
    course.match_confidence(small)
    return small


def _reduced(model: TextClassifier, shape: Shape, texts: Sequence[str]) -> TextClassifier:
    """Of this shape, and as near to `model` on such texts as it can be without training."""
    whole = checkpoint_of(model)
    encoder = whole.encoder.resized(*shape)
    table, widening = _factorised(whole, _usage(whole, texts), shape.table_dim)
    encoder.widen.set_weights(widening)
    blocks = whole.encoder.blocks[: shape.depth]
    pruned = [block.contract for block in blocks if block.hidden_dim > shape.hidden_dim]
    moments = _input_moments(whole, pruned, texts) if pruned else {}
    for new, old in zip(encoder.blocks, blocks, strict=True):
        kernel, units = old.contract.kernel.numpy(), np.arange(old.hidden_dim)
        if (seen := moments.get(old.contract)) is not None:
            # The units that add most are kept, and stand in for the others by least squares.
            worth = np.diag(seen) * np.square(kernel).sum(axis=1)
            units, lost = np.split(np.argsort(-worth), [shape.hidden_dim])
            missing = seen[np.ix_(units, lost)] @ kernel[lost]
            kernel = kernel[units] + solve_damped(seen[np.ix_(units, units)], missing)
        new.take_over(old, units, kernel)

    seed = model.description.seed
    task = Task("bert", Lessons(model.memory.examples, model.head), None, {"seed": seed})
    checkpoint = Checkpoint(whole.featurizer, table, encoder)
    normalized = bool(layers_of(model, keras.layers.UnitNormalization))
    with seeded(seed):
        small = fine_tuning_model(task, checkpoint, normalized=normalized)
    kernel, bias = (array / model.temperature for array in model.logits_layer.get_weights())
    small.logits_layer.set_weights([kernel * _head_gain(model) / _head_gain(small), bias])
    carry_description(model, small)
    return small


def _head_gain(model: TextClassifier) -> float:
    return float(np.prod([layer.scale for layer in layers_of(model, keras.layers.Rescaling)]))


def _round_to_four_bits(model: TextClassifier, texts: Sequence[str]) -> None:
    """In place, with the least harm on such texts. Any further training undoes it."""
    checkpoint = checkpoint_of(model)
    table = rounded_table(checkpoint.word_table, _usage(checkpoint, texts))
    tables_of(model, next(iter(model.featurizers)))[0].table.assign(table)
    checkpoint = dataclasses.replace(checkpoint, word_table=table)
    layers = [checkpoint.encoder.widen]
    for block in checkpoint.encoder.blocks:
        layers += [block.qkv, block.merge, block.expand, block.contract]
    for layer, moments in _input_moments(checkpoint, layers, texts).items():
        layer.kernel.assign(rounded_kernel(layer.kernel.numpy(), moments))


def _usage(checkpoint: Checkpoint, texts: Sequence[str]) -> np.ndarray:
    """How much each piece counts."""
    pieces = checkpoint.featurizer
    counts = expected_counts(pieces, lambda: in_chunks(texts))
    counts[[pieces.opening, pieces.closing]] = np.inf
    usage = np.minimum(counts, _MOST_WEIGHT)
    return usage + max(_LEAST_USAGE - usage.sum(), 0) / len(usage)


def _factorised(
    checkpoint: Checkpoint, usage: np.ndarray, dim: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The table's first principal components, and the kernel and bias that restore it from them.

    All columns get the same deviation, which suits one scale for rounding them all.
    """
    shares = (usage / usage.sum()).astype(np.float32)
    mean = shares @ checkpoint.word_table
    centred = checkpoint.word_table - mean
    variances, axes = np.linalg.eigh((centred.T * shares) @ centred)
    scales = np.sqrt(np.maximum(variances[-dim:] / variances.mean(), 1e-6))
    axes = axes[:, -dim:]
    return centred @ (axes / scales), [(axes * scales).T, mean]


def _input_moments(
    checkpoint: Checkpoint, layers: list[keras.Layer], texts: Sequence[str]
) -> dict[keras.Layer, np.ndarray]:
    """For each of the encoder's linear `layers`, the sum of its inputs' outer products."""
    moments = {layer: np.zeros([layer.kernel.shape[0]] * 2, np.float32) for layer in layers}

    def add(layer: keras.Layer, inputs: Tensor) -> None:
        vectors = keras.ops.convert_to_numpy(inputs).reshape(-1, inputs.shape[-1])
        moments[layer] += vectors.T @ vectors

    with given({layer: functools.partial(add, layer) for layer in layers}):
        checkpoint.mean_states(_sample_ids(checkpoint, texts))
    return moments


def _sample_ids(checkpoint: Checkpoint, texts: Sequence[str]) -> np.ndarray:
    pieces, order = checkpoint.featurizer, np.random.default_rng(0).permutation(len(texts))
    sample = [texts[row] for row in order[: _MEASURED_TOKENS // 8]]
    ids = pieces.pad(NUMPY, pieces.encode_texts(sample))[: len(sample)]
    tokens = np.cumsum(np.count_nonzero(ids, axis=1))
    return ids[: np.searchsorted(tokens, _MEASURED_TOKENS) + 1]
