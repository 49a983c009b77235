"""The training step, written once for every backend."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.layers.adversarial import NormalizedTable
from keras_textclf.layers.lookup import Distinct, Table, given
from keras_textclf.training.optimizer import RowSparseAdam

FROZEN = "frozen"


def layers_of(model: keras.Model, kind: type) -> list[Any]:
    return [layer for layer in model.layers if isinstance(layer, kind)]


def source_of(layer: keras.Layer) -> keras.Layer:
    """The layer whose output is this layer's input."""
    return layer.input._keras_history.operation


class Lookup:
    """The graph, cut below its embedding tables for one batch.

    With the default optimizer, gradients are taken with respect to the batch's distinct rows, and
    only those rows are updated. With a user's own, a table is a variable like any other.
    """

    def __init__(self, model: Any, x: dict[str, Tensor]) -> None:
        self.model, self.x = model, x
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
        self.network = model.tail() if FROZEN in x else model
        for table in layers_of(model, NormalizedTable):
            table.measure(ops.convert_to_tensor(model.optimizer.iterations))
        self.distinct = {}
        for layer in layers_of(self.network, Distinct):
            name = source_of(layer).name
            supplied = f"{name}/distinct" in x
            pair = (x[f"{name}/distinct"], x[f"{name}/index"]) if supplied else layer.split(x[name])
            self.distinct[layer] = pair
        tables = (
            layers_of(self.network, Table) if isinstance(model.optimizer, RowSparseAdam) else []
        )
        self.ids = {t: self.distinct[source_of(t)][0] for t in tables if t.trainable}
        self.rows = [kernels.gather(table.table, ids) for table, ids in self.ids.items()]
        apart = {id(table.table) for table in self.ids}
        self.variables = [v for v in model.trainable_variables if id(v) not in apart]

    def run(
        self, rows: list[Tensor], part: slice | None, training: bool, extra: Any = ()
    ) -> Tensor:
        """The probabilities of the batch, or of a `part` of its texts."""

        def cut(tensor: Tensor) -> Tensor:
            return tensor if part is None else tensor[part]

        values = {layer: (ids, cut(index)) for layer, (ids, index) in self.distinct.items()}
        with given({**values, **dict(zip(self.ids, rows, strict=True)), **dict(extra)}):
            inputs = {name: cut(self.x[name]) for name in self.network.input}
            return self.network(inputs, training=training)

    def gradients(
        self, function: Callable[..., tuple[Tensor, Tensor]], *more: Tensor
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """For `function(rows, *more)`: the loss, the output, and the gradients for `more`, then
        for the rows and the variables."""

        def scaled(tensors: list[Tensor]) -> tuple[Tensor, Tensor]:
            loss, output = function(tensors[len(more) :], *tensors[: len(more)])
            return self.model.optimizer.scale_loss(loss), output

        tensors = [*more, *self.rows]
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


def sparse_step(model: keras.Model, data: Any) -> Any:
    x, y, weights = keras.utils.unpack_x_y_sample_weight(data)
    lookup = Lookup(model, x)

    def loss_of(rows: list[Tensor]) -> tuple[Tensor, Tensor]:
        output = lookup.run(rows, None, training=True)
        return model.compute_loss(x, y, output, weights), output

    loss, output, gradients = lookup.gradients(loss_of)
    lookup.apply(gradients)
    return track(model, loss, y, output, weights)
