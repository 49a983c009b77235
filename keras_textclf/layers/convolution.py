"""Convolutions over (rows, index) that multiply each distinct word by the kernel only once."""

from typing import Any

import keras
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.backend.base import builtin_only, exporting
from keras_textclf.layers import winograd
from keras_textclf.layers.lookup import Shape, as_rows, register


def _sum_of_taps(taps: Tensor, windows: list[Tensor]) -> Tensor:
    """The gradient is taken for each place in the window apart, which lets them run at once."""
    size = len(windows)

    @ops.custom_gradient
    def run(taps: Tensor) -> Any:
        def gradient(*args: Tensor, upstream: Tensor = None) -> Tensor:
            upstream = ops.convert_to_tensor(args[0] if upstream is None else upstream)
            rows = ops.shape(taps)[0] // size
            parts = [kernels.segment_sum(upstream, places // size, rows) for places in windows]
            return ops.reshape(ops.concatenate(parts, axis=1), ops.shape(taps))

        return kernels.gather_sum(taps, ops.stack(windows, axis=1)), gradient

    return run(taps)


@register
class TokenConv(keras.Layer):
    """`Conv1D(padding="same", activation="relu")` on `rows[index]`, reading padding as zeros.

    With `index=None`, `rows` is [batch, time, dim].
    """

    def __init__(
        self, filters: int, kernel_size: int, initializer: str = "glorot_uniform", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.filters, self.kernel_size, self.initializer = filters, kernel_size, initializer

    def build(self, rows_shape: Shape) -> None:
        shape = (self.kernel_size, rows_shape[-1], self.filters)
        self.kernel = self.add_weight(name="kernel", shape=shape, initializer=self.initializer)
        self.bias = self.add_weight(name="bias", shape=(self.filters,), initializer="zeros")

    def call(self, rows: Tensor, index: Tensor, keep: Tensor, training: bool = False) -> Tensor:
        # Without repeated rows to save on, only the gradient is quicker as a matrix product.
        if kernels.on_gpu() or builtin_only.get() or (index is None and not training):
            return ops.relu(self._by_position(rows, index, keep) + self.bias)
        if index is None:
            rows, index = as_rows(rows)
        windows = [ops.reshape(taps, (-1,)) for taps in self._windows(index, keep)]
        sums = _sum_of_taps(self._taps(rows), windows) + self.bias
        return ops.relu(ops.reshape(sums, (*ops.shape(keep), self.filters)))

    def _by_position(self, rows: Tensor, index: Tensor, keep: Tensor) -> Tensor:
        x = rows if index is None else kernels.gather(rows, index)
        x, kernel = x * ops.cast(keep, x.dtype)[..., None], ops.convert_to_tensor(self.kernel)
        suits = self.kernel_size in winograd.OUTPUTS and self.compute_dtype == "float32"
        if not suits or kernels.on_gpu() or exporting.get() or keep.shape[0] == 1:
            return ops.conv(x, kernel, padding="same")
        return winograd.convolve(x, kernel)

    def _taps(self, rows: Tensor) -> Tensor:
        """Row `kernel_size * (i + 1) + k` is `rows[i] @ kernel[k]`. Zeros come first."""
        kernel = ops.reshape(ops.transpose(self.kernel, (1, 0, 2)), (rows.shape[-1], -1))
        return ops.reshape(ops.matmul(ops.pad(rows, [(1, 0), (0, 0)]), kernel), (-1, self.filters))

    def _windows(self, index: Tensor, keep: Tensor) -> list[Tensor]:
        """The taps that add up to each position's output: `kernel_size` times [batch, time]."""
        size = self.kernel_size
        first = (index + 1) * ops.cast(keep, "int32") * size
        padded = ops.pad(first, [(0, 0), ((size - 1) // 2, size // 2)])
        return [padded[:, k : k + 1 - size or None] + k for k in range(size)]

    def compute_output_spec(self, rows: Any, index: Any, keep: Any, **_: Any) -> Tensor:
        return keras.KerasTensor((*keep.shape, self.filters), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        names = "filters", "kernel_size", "initializer"
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


@register
class ConvMaxPool(TokenConv):
    """`TokenConv`, then the maximum over the text. Only the winning windows are differentiated."""

    def call(self, rows: Tensor, index: Tensor, keep: Tensor, training: bool = False) -> Tensor:
        if kernels.on_gpu() or builtin_only.get():
            x = self._by_position(rows, index, keep)
            return ops.relu(ops.max(ops.where(keep[..., None], x, x[:, :1]), axis=1) + self.bias)
        taps = self._taps(rows)

        def maxima(index: Tensor, keep: Tensor) -> Tensor:
            return ops.max(kernels.sum_of_gathers(taps, self._real_windows(index, keep)), axis=1)

        if not training:
            return ops.relu(kernels.in_slices(maxima, index, keep) + self.bias)
        windows = self._real_windows(index, keep)
        winners = kernels.argmax_over_time(kernels.sum_of_gathers(ops.stop_gradient(taps), windows))
        batch, time = ops.shape(index)
        winners = winners + ops.arange(batch, dtype="int32")[:, None] * time
        chosen = kernels.gather(ops.reshape(ops.stack(windows, 2), (-1, self.kernel_size)), winners)
        cells = chosen * self.filters + ops.arange(self.filters, dtype="int32")[:, None]
        return ops.relu(
            ops.sum(kernels.gather(ops.reshape(taps, (-1,)), cells), axis=2) + self.bias
        )

    def _real_windows(self, index: Tensor, keep: Tensor) -> list[Tensor]:
        """Padding repeats the first window, which leaves the maximum as it is."""
        return [ops.where(keep, taps, taps[:, :1]) for taps in self._windows(index, keep)]

    def compute_output_spec(self, rows: Any, index: Any, keep: Any, **_: Any) -> Tensor:
        return keras.KerasTensor((keep.shape[0], self.filters), self.compute_dtype)
