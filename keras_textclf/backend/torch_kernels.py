"""PyTorch."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import torch

from keras_textclf.backend.base import ADAM_EPSILON, Kernels, Tensor
from keras_textclf.data.corpus import Arrays


class TorchKernels(Kernels):
    def on_gpu(self) -> bool:
        return torch.cuda.is_available()

    def distinct(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if x.is_meta:
            return super().distinct(x)
        values, index = torch.unique(x, return_inverse=True, dim=0 if x.ndim > 1 else None)
        return values, index.int()

    def gather(self, rows: Tensor, index: Tensor) -> Tensor:
        rows = keras.ops.convert_to_tensor(rows)
        return rows.index_select(0, index.reshape(-1).long()).reshape(*index.shape, *rows.shape[1:])

    def gather_sum(self, rows: Tensor, index: Tensor) -> Tensor:
        return torch.nn.functional.embedding_bag(index.long(), rows, mode="sum")

    def segment_sum(self, values: Tensor, index: Tensor, size: Tensor) -> Tensor:
        return values.new_zeros(size, *values.shape[1:]).index_add_(0, index.long(), values)

    def scatter_add(self, variable: keras.Variable, index: Tensor, rows: Tensor) -> Tensor:
        return self.gather(variable.value.data.index_add_(0, index.long(), rows), index)

    def argmax_over_time(self, x: Tensor) -> Tensor:
        return x.max(dim=1).indices.int()

    def adam(
        self, variable: Any, mean: Any, square: Any, gradient: Tensor, rate: Tensor, betas: Any
    ) -> None:
        mean, square = mean.value.data, square.value.data
        mean.lerp_(gradient, 1 - betas[0])
        square.mul_(betas[1]).addcmul_(gradient, gradient, value=1 - betas[1])
        variable.value.data.addcdiv_(mean, square.sqrt().add_(ADAM_EPSILON), value=-float(rate))

    def gradients(
        self,
        model: keras.Model,
        function: Callable[[list[Tensor]], tuple[Tensor, Tensor]],
        tensors: list[Tensor],
        variables: Sequence[keras.Variable],
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        tensors = [tensor.detach().requires_grad_() for tensor in tensors]
        with torch.enable_grad():
            loss, output = function(tensors)
        sources = [*tensors, *(variable.value for variable in variables)]
        found = torch.autograd.grad(loss, sources, materialize_grads=True)
        return loss.detach(), output.detach(), list(found)

    def train_step(self, model: keras.Model, step: Callable[[Any], Any], *arguments: Any) -> Any:
        with torch.no_grad():
            return step(*arguments)

    def inference(self, model: keras.Model) -> Callable[[Arrays], np.ndarray]:
        def run(arrays: Arrays) -> np.ndarray:
            with torch.no_grad():
                return model(arrays).cpu().numpy()

        return run


KERNELS = TorchKernels()
