"""A model's loss and metrics on labelled rows, through the same fast path as `predict`."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_textclf.evaluation.calibration import (
    fit_offsets,
    fit_temperature,
    fit_thresholds,
    log_loss,
    probabilities_from,
)
from keras_textclf.evaluation.decisions import decide
from keras_textclf.evaluation.metrics import accuracy, macro_f1
from keras_textclf.training.dataset import Labeled
from keras_textclf.training.step import FROZEN, track

_ROWS_AT_ONCE = 8192


class Scored:
    """Some labelled rows and the model's logits for them."""

    def __init__(self, model: Any, data: Labeled) -> None:
        self.model, self.data = model, data
        runner = model.runner("tail" if FROZEN in data.corpus.stores else "whole")
        self.logits = data.corpus.map(runner, data.rows)
        self.targets = data.labels.harden(data.targets[data.rows])
        self.weights = data.weights[data.rows]

    def probabilities(self, temperature: float) -> np.ndarray:
        return probabilities_from(self.logits / np.float32(temperature), self.model.multi_label)

    def spread(self) -> float:
        """The logits' typical size: around each row's mean for softmax, around 0 for sigmoid."""
        centres = 0 if self.model.multi_label else self.logits.mean(axis=1, keepdims=True)
        return float(np.sqrt(np.mean(np.square(self.logits - centres)))) + 1e-6

    def compiled_metrics(self) -> dict[str, float]:
        """As `keras.Model.evaluate`. Rows with a label that the model lacks are left out of the
        loss, and lower every accuracy."""
        model, rows = self.model, self.data.rows
        known = np.ones(len(rows), bool) if self.targets.ndim == 2 else self.targets >= 0
        rows, outputs = rows[known], self.probabilities(model.temperature)[known]
        model.reset_metrics()
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            arrays = self.data.targets_for(model, rows[part]), outputs[part]
            y, output, weights = map(
                ops.convert_to_tensor, (*arrays, self.data.weights[rows[part]])
            )
            loss = ops.stop_gradient(model.compute_loss(None, y, output, weights, training=False))
            track(model, loss, y, output, weights)
        results = {"loss": 0.0, **model.get_metrics_result()}
        results = keras.tree.map_structure(lambda v: ops.convert_to_numpy(v).tolist(), results)
        share = float(known.mean())
        if model.multi_label and self.data.unseen:  # Each unseen label is one more wrong cell.
            share = outputs.size / (outputs.size + sum(map(len, self.data.unseen)))
        return {k: v * share if "acc" in k else v for k, v in results.items()}

    def validation_logs(self) -> dict[str, float]:
        temperature = fit_temperature(self.logits, self.targets, self.weights)
        answers = decide(self.probabilities(1), None, self.model.multi_label)
        logs = self.compiled_metrics()
        logs.setdefault("accuracy", accuracy(answers, self.targets))
        logs["macro_f1"] = macro_f1(answers, self.targets)
        logs["calibrated_loss"] = log_loss(self.logits, self.targets, temperature, self.weights)
        return {f"val_{name}": value for name, value in logs.items()}

    def lift_rare_labels(self, shares: np.ndarray) -> np.ndarray:
        """Raise the bias of labels that the model gives these rows less often than `shares`.

        A few training rows are soon memorised, which leaves a rare label's other texts ranked
        well but short of the top. Returns what was added to the bias.
        """
        offsets = fit_offsets(self.logits, shares * len(self.targets))
        self.model.get_layer("logits").bias.assign_add(offsets)
        self.logits = self.logits + offsets
        return offsets

    def calibrate(self) -> None:
        """Set the model's temperature and, for multi-label, its thresholds from these rows."""
        head = self.model.head
        head.temperature.assign(fit_temperature(self.logits, self.targets, self.weights))
        probabilities = self.probabilities(self.model.temperature)
        if self.model.multi_label:
            head.thresholds.assign(fit_thresholds(probabilities, self.targets))
        self.model.parts.held_out = probabilities, self.targets
