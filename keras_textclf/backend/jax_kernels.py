"""JAX, where a step is a pure function: variables are read from and written to a scope."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import jax
import keras
import numpy as np

from keras_textclf.backend.base import Kernels, Step, Tensor, Tensors
from keras_textclf.data.corpus import Arrays


class JaxKernels(Kernels):
    static_shapes = True

    def on_gpu(self) -> bool:
        return jax.default_backend() != "cpu"

    def process(self) -> tuple[int, int]:
        return jax.process_index(), jax.process_count()

    def making_weights(self) -> AbstractContextManager[object]:
        # A draw is compiled for each shape: by default, in up to ten times as long.
        return jax.threefry_partitionable(False)

    def gather(self, rows: Tensor, index: Tensor) -> Tensor:
        return keras.ops.convert_to_tensor(rows).at[index].get(mode="promise_in_bounds")

    def scatter_add(self, variable: keras.Variable, index: Tensor, rows: Tensor) -> Tensor:
        variable.assign(variable.value.at[index].add(rows))
        return self.gather(variable, index)

    def scan(self, step: Step, state: Tensors, xs: Tensors, reverse: bool = False) -> Tensors:
        return jax.lax.scan(step, state, xs, reverse=reverse)[1]

    def gradients(
        self,
        model: keras.Model,
        function: Callable[[list[Tensor]], tuple[Tensor, Tensor]],
        tensors: list[Tensor],
        variables: Sequence[keras.Variable],
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        current = [(v, v.value) for v in [*model.variables, *model.optimizer.variables]]
        state = model.non_trainable_variables

        def pure(tensors: list[Tensor], values: list[Tensor]) -> Any:
            mapping = [*current, *zip(variables, values, strict=True)]
            with keras.StatelessScope(mapping, collect_losses=True):
                loss, output = function(tensors)
                return loss, (output, [variable.value for variable in state])

        (loss, (output, updates)), (for_tensors, for_variables) = jax.value_and_grad(
            pure, argnums=(0, 1), has_aux=True
        )(tensors, [variable.value for variable in variables])
        for variable, value in zip(state, updates, strict=True):
            variable.assign(value)
        return loss, output, [*for_tensors, *for_variables]

    def train_step(self, model: keras.Model, step: Callable[[Any], Any], *arguments: Any) -> Any:
        state, data = arguments
        groups = (
            model.trainable_variables,
            model.non_trainable_variables,
            model.optimizer.variables,
            model.metrics_variables,
        )
        mapping = [
            pair for both in zip(groups, state, strict=True) for pair in zip(*both, strict=True)
        ]
        with keras.StatelessScope(mapping) as scope:
            logs = step(data)
        return logs, tuple([scope.get_current_value(v) for v in group] for group in groups)

    def inference(self, model: keras.Model) -> Callable[[Arrays], np.ndarray]:
        variables = model.variables

        @jax.jit
        def run(values: list[Tensor], arrays: Arrays) -> Tensor:
            with keras.StatelessScope(list(zip(variables, values, strict=True))):
                return model(arrays)

        # Each process has a whole copy of the weights, and so predicts without the others.
        return lambda x: np.asarray(run([v.value.addressable_data(0) for v in variables], x))


KERNELS = JaxKernels()
