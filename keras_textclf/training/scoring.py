"""A model's loss and metrics on labelled rows, through the same fast path as `predict`."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_textclf.core.network import FROZEN, Network
from keras_textclf.data.corpus import Corpus, Runner
from keras_textclf.evaluation.held_out import HeldOut
from keras_textclf.training.labeled import Labeled
from keras_textclf.training.step import track

_ROWS_AT_ONCE = 8192


def score(model: Network, data: Labeled) -> HeldOut:
    """The model's logits for the rows in use, before its temperature."""
    logits = logits_of(model, data.corpus, data.rows)
    targets = data.head.harden(data.targets[data.rows])
    distinct_share = len(np.unique(data.groups[data.rows])) / len(data)
    return HeldOut(data.head, logits, targets, data.weights[data.rows], distinct_share)


def logits_of(model: Network, corpus: Corpus, rows: np.ndarray | None = None) -> np.ndarray:
    return corpus.map(runner_for(model, corpus), rows)


def runner_for(model: Network, corpus: Corpus) -> Runner:
    return model.runner("tail" if FROZEN in corpus.stores else "whole")


def compiled_metrics(model: Network, data: Labeled, probabilities: np.ndarray) -> dict[str, Any]:
    """As `keras.Model.evaluate`. Rows with a label that the model lacks are left out of the loss,
    and lower every accuracy."""
    known = data.head.known(data.head.harden(data.targets[data.rows]))
    rows, probabilities = data.rows[known], probabilities[known]
    model.reset_metrics()
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        y = ops.convert_to_tensor(data.targets_for(model.loss, rows[part]))
        output = ops.convert_to_tensor(probabilities[part])
        weights = ops.convert_to_tensor(data.weights[rows[part]])
        loss = ops.stop_gradient(model.compute_loss(None, y, output, weights, training=False))
        track(model, loss, y, output, weights)
    results = {"loss": 0.0, **model.get_metrics_result()}
    results = keras.tree.map_structure(lambda v: ops.convert_to_numpy(v).tolist(), results)
    choices = len(rows) * data.head.choices_per_text
    share = choices / (choices + sum(map(len, data.unseen)))
    return {name: value * share if "acc" in name else value for name, value in results.items()}


def validation_logs(model: Network, data: Labeled, held: HeldOut) -> dict[str, Any]:
    logs = compiled_metrics(model, data, held.probabilities)
    accuracy, macro_f1 = held.scores(held.head.default_thresholds)
    logs.setdefault("accuracy", accuracy)
    logs["macro_f1"] = macro_f1
    logs["calibrated_loss"] = held.at(held.best_temperature()).loss
    return {f"val_{name}": value for name, value in logs.items()}


def lower_is_better(model: Network, data: Labeled, held: HeldOut, monitor: str) -> bool:
    """Found by trying the metric on right answers and on wrong ones; its name might be anything."""
    logits = np.where(held.flags, np.float32(4), np.float32(-4))
    right, wrong = (validation_logs(model, data, held.with_logits(x)) for x in (logits, -logits))
    name = monitor if monitor in right else f"val_{monitor}"
    return name in right and bool(right[name] < wrong[name])
