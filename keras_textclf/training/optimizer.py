"""The default optimizer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.layers.base import register

_BETAS = (0.9, 0.99)


def _is_table(variable: keras.Variable) -> bool:
    return variable.name == "embeddings"


@dataclass
class _Followed:
    """The model's variables. In a bare list, Keras would take them for the optimizer's own."""

    variables: list[keras.Variable]


@register
class RowSparseAdam(keras.optimizers.Optimizer):
    """Adam, and for embedding tables row-wise Adagrad on just the rows of the batch.

    Warm-up and decay multiply `learning_rate`, which callbacks can therefore still set.
    """

    def __init__(
        self,
        learning_rate: float = 1e-3,
        table_ratio: float = 25.0,
        table_damping: float = 1e-4,
        average: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.table_ratio, self.table_damping, self.average = table_ratio, table_damping, average
        start = keras.initializers.Constant([0, 1, 1e12, 1])
        self._plan = self.add_variable((4,), start, "float32", name="plan")

    def plan(self, warmup_steps: float, decay_steps: float | None, examples: float) -> None:
        """Start a run. `examples` undoes the loss's mean, so that batch size leaves the tables'
        rate as it is."""
        now = int(ops.convert_to_numpy(self.iterations))
        self._plan.assign([now, max(warmup_steps, 1), decay_steps or 1e12, examples])

    def restart(self, decay_steps: float | None) -> None:
        """Start another run with the same batches."""
        self.plan((decay_steps or 0) / 4, decay_steps, float(self._plan.numpy()[3]))

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        names = ["mean", "square", "average"] if self.average else ["mean", "square"]
        self._places = {id(variable): number for number, variable in enumerate(variables)}
        self._followed = _Followed(list(variables))
        self._slots = [
            [self.add_variable(variable.shape[:1], name=f"squares_{number}")]
            if _is_table(variable)
            else [self.add_variable_from_reference(variable, name) for name in names]
            for number, variable in enumerate(variables)
        ]

    def progress(self, learning_rate: Tensor) -> tuple[Tensor, Tensor]:
        """The steps made in this run, and the scheduled rate."""
        start, warmup, total, _ = ops.unstack(ops.convert_to_tensor(self._plan))
        step = ops.cast(self.iterations, "float32") - start
        share = ops.minimum((step + 1) / warmup, ops.maximum(1 - step / total, 0.02))
        return step, share * learning_rate

    def update_rows(self, table: keras.Variable, ids: Tensor, gradient: Tensor) -> None:
        """Update `table[ids]`. Call it before `apply`, which counts the step."""
        (squares,) = self._slots[self._places[id(table)]]
        examples, gradient = self._plan[3], self._unscaled(gradient)
        sums = kernels.scatter_add(squares, ids, ops.mean(ops.square(gradient), 1) * examples**2)
        rate = self.progress(self.learning_rate)[1] * self.table_ratio * examples
        steps = -rate * ops.rsqrt(sums + self.table_damping)
        kernels.scatter_add(table, ids, gradient * steps[:, None])

    def _unscaled(self, gradient: Tensor) -> Tensor:
        gradient = ops.cast(gradient, "float32")
        return gradient / self.loss_scale_factor if self.loss_scale_factor else gradient

    def apply(self, grads: Any, trainable_variables: Any = None) -> None:
        """One step. Keras would work the schedule out again for each variable."""
        variables = self._followed.variables if trainable_variables is None else trainable_variables
        self.build(variables)
        step, rate = self.progress(self.learning_rate)
        count = ops.cast(self.iterations, "float32") + 1
        rate = rate * ops.sqrt(1 - _BETAS[1] ** count) / (1 - _BETAS[0] ** count)
        novelty = ops.maximum(4 / (step + 4), 0.005)
        for gradient, variable in zip(grads, variables, strict=True):
            slots = self._slots[self._places[id(variable)]]
            gradient = ops.convert_to_tensor(gradient)
            if len(slots) == 1:
                self.update_rows(variable, ops.arange(variable.shape[0], dtype="int32"), gradient)
                continue
            kernels.adam(variable, slots[0], slots[1], self._unscaled(gradient), rate, _BETAS)
            if self.average:
                slots[2].assign_add((ops.convert_to_tensor(variable) - slots[2]) * novelty)
        self.iterations.assign_add(1)

    def swap_averages(self) -> None:
        """Exchange the weights with their moving averages."""
        for variable, slots in zip(self._followed.variables, self._slots, strict=True):
            if len(slots) == 3:
                raw = variable.numpy()
                variable.assign(slots[2].numpy())
                slots[2].assign(raw)

    def load_own_variables(self, store: Any) -> None:
        if len(store.keys()) == len(self.variables):  # A model saved before `fit` has no slots.
            super().load_own_variables(store)

    def get_config(self) -> dict[str, Any]:
        names = "table_ratio", "table_damping", "average"
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}
