"""How long training will take, going by how fast the model reads a few of its texts."""

import math
from time import monotonic

import numpy as np

from keras_textclf.backend import kernels
from keras_textclf.core.network import Network
from keras_textclf.data.corpus import Corpus
from keras_textclf.layers.base import layers_of
from keras_textclf.layers.bert import Encoder
from keras_textclf.layers.lookup import Frozen, Table

_TIMED_TOKENS = 1000
#: Training on a text costs about this many times as much as classifying it: in general, for an
#: encoder, and for one whose products are in bfloat16.
_TRAINING_COST, _ENCODER_COST, _BFLOAT16_COST = 3.3, 4.0, 3.0


def seconds_per_text(model: Network, corpus: Corpus) -> float:
    """To classify one. Texts of the mean length are timed, since batches have little padding."""
    mean = corpus.lengths.mean()
    rows = np.argsort(np.abs(corpus.lengths - mean))[: math.ceil(_TIMED_TOKENS / (mean + 2))]
    corpus.map(model.runner(), rows)  # The first call with a shape may compile.
    started = monotonic()
    corpus.map(model.runner(), rows)
    return (monotonic() - started) / len(rows)


def frozen_share(model: Network) -> float:
    """Of the work of reading a text, the part that `fit` does only once."""
    if not layers_of(model, Frozen):
        return 0.0
    layers = [layer for layer in model.layers if not isinstance(layer, Table)]
    fixed = sum(math.prod(w.shape) for layer in layers for w in layer.non_trainable_weights)
    return fixed / sum(layer.count_params() for layer in layers)


def training_cost(model: Network) -> float:
    if not layers_of(model, Encoder):
        return _TRAINING_COST
    return _BFLOAT16_COST if kernels.has_bfloat16() else _ENCODER_COST


def readings(model: Network, epochs: float, frozen: float | None = None) -> float:
    """How many times the model could read the texts while it trains on them for `epochs`."""
    frozen = frozen_share(model) if frozen is None else frozen
    return frozen + (1 - frozen) * epochs * training_cost(model)


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
