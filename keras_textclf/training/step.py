"""The training step, written once for every backend."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.core.network import FROZEN, Network
from keras_textclf.layers.adversarial import NormalizedTable
from keras_textclf.layers.base import given, layers_of, source_of
from keras_textclf.layers.lookup import Distinct, Table
from keras_textclf.training.counted_table import OFFSETS, TABLE
from keras_textclf.training.optimizer import RowSparseAdam


class Lookup:
    """The graph, cut below its embedding tables for one batch.

    With the default optimizer, gradients are taken with respect to the batch's distinct vectors,
    and only those vectors are updated. With a user's own, a table is a variable like any other.
    """

    def __init__(self, model: Network, x: dict[str, Tensor]) -> None:
        self.model, self.x = model, x
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
        self.graph = model.tail() if FROZEN in x else model
        for table in layers_of(model, NormalizedTable):
            table.measure(ops.convert_to_tensor(model.optimizer.iterations))
        self.distinct = {}
        for layer in layers_of(model, Distinct):
            name = source_of(model, layer).name
            if f"{name}/distinct" in x:
                self.distinct[layer] = x[f"{name}/distinct"], x[f"{name}/index"]
            elif name in x:
                self.distinct[layer] = layer.split(x[name])
        tables = layers_of(model, Table) if isinstance(model.optimizer, RowSparseAdam) else []
        self.ids = {t: self.distinct[source_of(model, t)][0] for t in tables if t.trainable}
        self.vectors = [kernels.gather(table.table, ids) for table, ids in self.ids.items()]
        if OFFSETS in x:
            self.vectors[list(self.ids).index(model.get_layer(TABLE))] += x[OFFSETS]
        apart = {id(table.table) for table in self.ids}
        self.variables = [v for v in model.trainable_variables if id(v) not in apart]

    def run(
        self, vectors: list[Tensor], part: slice | None, training: bool, extra: Any = ()
    ) -> Tensor:
        """The probabilities of the batch, or of a `part` of its texts."""

        def cut(tensor: Tensor) -> Tensor:
            return tensor if part is None else tensor[part]

        values: dict[keras.Layer, Any] = {self.model.calibration: 1.0, **dict(extra)}
        values |= {layer: (ids, cut(index)) for layer, (ids, index) in self.distinct.items()}
        values |= dict(zip(self.ids, vectors, strict=True))
        with given(values):
            inputs = {name: cut(self.x[name]) for name in self.graph.input}
            return self.graph(inputs, training=training)

    def gradients(
        self, function: Callable[..., tuple[Tensor, Tensor]], *more: Tensor
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """For `function(vectors, *more)`: the loss, the output, and the gradients for `more`, then
        for the vectors and the variables."""

        def scaled(tensors: list[Tensor]) -> tuple[Tensor, Tensor]:
            loss, output = function(tensors[len(more) :], *tensors[: len(more)])
            return self.model.optimizer.scale_loss(loss), output

        tensors = [*more, *self.vectors]
        loss, output, found = kernels.gradients(self.model, scaled, tensors, self.variables)
        return loss / self.model.optimizer.scale_loss(1.0), output, found

    def apply(self, gradients: list[Tensor]) -> None:
        for (table, ids), gradient in zip(self.ids.items(), gradients, strict=False):
            self.model.optimizer.update_rows(table.table, ids, gradient)
        self.model.optimizer.apply(gradients[len(self.ids) :], self.variables)


def track(model: keras.Model, loss: Tensor, y: Tensor, output: Tensor, weights: Tensor) -> Any:
    """Update the loss and the compiled metrics with a batch, and return their results."""
    tracker = next(metric for metric in model.metrics if metric.name == "loss")
    tracker.update_state(loss, sample_weight=ops.shape(output)[0])
    return model.compute_metrics(None, y, output, weights)


def build_metrics(model: Network, targets: np.ndarray) -> None:
    """Build the loss and the metrics from shapes alone. Running them would compile each op."""

    class Rehearsal(keras.Operation):
        def call(self, y: Tensor, output: Tensor) -> Tensor:
            track(model, model.compute_loss(None, y, output), y, output, None)
            return output

    shape = len(targets), len(model.head.names)
    if model.run_eagerly:  # A user's metric may then need values.
        Rehearsal()(ops.convert_to_tensor(targets), ops.full(shape, 0.5))
    else:
        Rehearsal()(keras.KerasTensor(targets.shape, targets.dtype), keras.KerasTensor(shape))


def sparse_step(model: Network, data: Any) -> Any:
    x, y, weights = keras.utils.unpack_x_y_sample_weight(data)
    lookup = Lookup(model, x)

    def loss_of(vectors: list[Tensor]) -> tuple[Tensor, Tensor]:
        output = lookup.run(vectors, None, training=True)
        return model.compute_loss(x, y, output, weights), output

    loss, output, gradients = lookup.gradients(loss_of)
    lookup.apply(gradients)
    return track(model, loss, y, output, weights)
