"""The operations that Keras lacks or runs slowly, in plain Keras. Each backend overrides some."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_textclf.data.corpus import Arrays

Tensor = Any
Tensors = tuple[Tensor, ...]
Step = Callable[[Tensors, Tensors], tuple[Tensors, Tensors]]
Job = Callable[[], object] | None

# True while a graph is traced for an export; and for TFLite and ONNX, which lack many ops.
exporting: ContextVar[bool] = ContextVar("exporting", default=False)
builtin_only: ContextVar[bool] = ContextVar("builtin_only", default=False)


@cache
def _cpu_has_bfloat16() -> bool:
    description = Path("/proc/cpuinfo")
    return description.exists() and "avx512_bf16" in description.read_text()


class Kernels:
    #: Whether every new input shape costs a compilation.
    static_shapes = False
    #: Whether `in_slices` skips padding.
    slices = False
    #: Whether chains of elementwise ops run as one pass over memory.
    fuses = True
    #: Whether a CPU gets through more batches when several run at once.
    overlaps_batches = False

    def on_gpu(self) -> bool:
        raise NotImplementedError

    def has_bfloat16(self) -> bool:
        """Whether this CPU has instructions for bfloat16 products, and the backend uses them."""
        return _cpu_has_bfloat16() and not self.on_gpu()

    def process(self) -> tuple[int, int]:
        """This process's number, and how many train together."""
        return 0, 1

    def making_weights(self) -> AbstractContextManager[object]:
        """A scope in which layers are built as quickly as the backend allows."""
        return nullcontext()

    def distinct(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Entries along axis 0, without repeats where that is possible, and where each one went."""
        return x, ops.arange(ops.shape(x)[0], dtype="int32")

    def gather(self, rows: Tensor, index: Tensor) -> Tensor:
        return ops.take(rows, index, axis=0)

    def gather_sum(self, rows: Tensor, index: Tensor) -> Tensor:
        """`rows[index]` summed over the last axis of `index`, which is [n, k]."""
        return ops.sum(self.gather(rows, index), axis=1)

    def sum_of_gathers(self, rows: Tensor, indices: Sequence[Tensor]) -> Tensor:
        """The sum of `rows[index]` for a few indices of one shape, where no gradient is needed."""
        stacked = ops.stack(indices, axis=-1)
        sums = self.gather_sum(rows, ops.reshape(stacked, (-1, len(indices))))
        return ops.reshape(sums, (*ops.shape(stacked)[:-1], rows.shape[1]))

    def segment_sum(self, values: Tensor, index: Tensor, size: Tensor) -> Tensor:
        return ops.segment_sum(values, index, size)

    def scatter_add(self, variable: keras.Variable, index: Tensor, rows: Tensor) -> Tensor:
        """Add to some rows of a variable without touching the others, and return those rows.
        `index` has repeats only where `distinct` leaves them."""
        raise NotImplementedError

    def argmax_over_time(self, x: Tensor) -> Tensor:
        return ops.argmax(x, axis=1)

    def in_slices(self, function: Callable[..., Tensor], index: Tensor, mask: Tensor) -> Tensor:
        """`function(index, mask)`, which gives a vector for each text. A backend may run it on a
        few texts at a time, without their padding, to stay in the processor's cache."""
        return function(index, mask)

    def has_lstm(self, x: Tensor) -> bool:
        """Whether `lstm` can run on this tensor's type."""
        return False

    def lstm(self, gates: Tensor, recurrent: Tensor) -> Tensor:
        """An LSTM's outputs [time, 1, units] for one text, from its input's share of the gates,
        [time, 4 * units], through an op that runs many steps."""
        raise NotImplementedError

    def scan(self, step: Step, state: Tensors, xs: Tensors, reverse: bool = False) -> Tensors:
        """Run `step(state, xs[t])` over time, and return its outputs. The first is stacked; the
        others are in whatever form is cheapest, and serve only as another scan's later `xs`."""
        slices = list(
            zip(*(x if isinstance(x, tuple) else ops.unstack(x) for x in xs), strict=True)
        )
        order = -1 if reverse else 1
        outputs = []
        for x in slices[::order]:
            state, y = step(state, x)
            outputs.append(y)
        first, *others = zip(*outputs[::order], strict=True)
        return ops.stack(list(first)), *others

    def adam(
        self, variable: Any, mean: Any, square: Any, gradient: Tensor, rate: Tensor, betas: Any
    ) -> None:
        """One Adam update; `rate` includes the bias corrections."""
        mean.assign_add((gradient - mean) * (1 - betas[0]))
        square.assign_add((ops.square(gradient) - square) * (1 - betas[1]))
        variable.assign_sub(rate * mean / (ops.sqrt(square) + ADAM_EPSILON))

    def gradients(
        self,
        model: keras.Model,
        function: Callable[[list[Tensor]], tuple[Tensor, Tensor]],
        tensors: list[Tensor],
        variables: Sequence[keras.Variable],
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """`function(tensors)`, a loss and an output, then the loss's gradient for each tensor
        and each variable."""
        raise NotImplementedError

    def train_step(self, model: keras.Model, step: Callable[[Any], Any], *arguments: Any) -> Any:
        """Run `step(data)`, which updates variables, as this backend's `Model.train_step`."""
        return step(*arguments)

    def fit(
        self,
        model: keras.Model,
        batches: Iterator[Any],
        branches: int,
        warm_up: Job,
        **options: Any,
    ) -> Any:
        """`keras.Model.fit` on batches of NumPy arrays, whose sizes vary. The graph has this many
        `branches`, which can share the cores between them. `warm_up` may be called on another
        thread while the first steps run, or not at all."""
        return keras.Model.fit(model, (batch for batch in batches), **options)

    def inference(self, model: keras.Model) -> Callable[[Arrays], np.ndarray]:
        """A compiled `model(arrays)` that follows the model's weights and is thread-safe."""
        raise NotImplementedError


ADAM_EPSILON = 1e-8
