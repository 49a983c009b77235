"""Convolutions over (vectors, index) that multiply each distinct word by the kernel only once."""

from functools import reduce
from typing import Any

import keras
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.backend.base import Tensors, builtin_only
from keras_textclf.layers import seeds
from keras_textclf.layers.base import Masked, Shape, register
from keras_textclf.layers.characters import MaskedPool
from keras_textclf.layers.lookup import as_indexed, last_places


def _sum_of_taps(taps: Tensor, windows: list[Tensor]) -> Tensor:
    """The gradient is taken for each place in the window apart, which lets them run at once."""
    size = len(windows)

    @ops.custom_gradient
    def run(taps: Tensor) -> Any:
        def gradient(*args: Tensor, upstream: Tensor = None) -> Tensor:
            upstream = ops.convert_to_tensor(args[0] if upstream is None else upstream)
            vectors = ops.shape(taps)[0] // size
            parts = [kernels.segment_sum(upstream, places // size, vectors) for places in windows]
            return ops.reshape(ops.concatenate(parts, axis=1), ops.shape(taps))

        return kernels.gather_sum(taps, ops.stack(windows, axis=1)), gradient

    return run(taps)


def _is_plain(index: Tensor, training: bool) -> bool:
    """Without repeated vectors to save on, only the gradient is quicker as a matrix product."""
    return kernels.on_gpu() or builtin_only.get() or (index is None and not training)


@register
class TokenConv(Masked):
    """`Conv1D(padding="same", activation="relu")` on `vectors[index]`, reading padding as zeros.

    It is called on the three fields of `Tokens`.
    """

    def __init__(
        self, filters: int, kernel_size: int, initializer: str = "glorot_uniform", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.filters, self.kernel_size, self.initializer = filters, kernel_size, initializer

    def build(self, vectors_shape: Shape) -> None:
        shape = (self.kernel_size, vectors_shape[-1], self.filters)
        start = seeds.initializer(self.initializer)
        self.kernel = self.add_weight(name="kernel", shape=shape, initializer=start)
        self.bias = self.add_weight(name="bias", shape=(self.filters,), initializer="zeros")

    def call(self, vectors: Tensor, index: Tensor, mask: Tensor, training: bool = False) -> Tensor:
        if _is_plain(index, training):
            return ops.relu(self._by_position(vectors, index, mask) + self.bias)
        if index is None:
            vectors, index = as_indexed(vectors)
        windows = [ops.reshape(taps, (-1,)) for taps in self._windows(index, mask)]
        sums = _sum_of_taps(self._taps(vectors), windows) + self.bias
        return ops.relu(ops.reshape(sums, (*ops.shape(mask), self.filters)))

    def _by_position(self, vectors: Tensor, index: Tensor, mask: Tensor) -> Tensor:
        x = vectors if index is None else kernels.gather(vectors, index)
        x = x * ops.cast(mask, x.dtype)[..., None]
        return ops.conv(x, ops.convert_to_tensor(self.kernel), padding="same")

    def _taps(self, vectors: Tensor) -> Tensor:
        """Row `kernel_size * (i + 1) + k` is `vectors[i] @ kernel[k]`. Zeros come first."""
        kernel = ops.reshape(ops.transpose(self.kernel, (1, 0, 2)), (vectors.shape[-1], -1))
        return ops.reshape(
            ops.matmul(ops.pad(vectors, [(1, 0), (0, 0)]), kernel), (-1, self.filters)
        )

    def _windows(self, index: Tensor, mask: Tensor) -> list[Tensor]:
        """The taps that add up to each position's output: `kernel_size` times [batch, time]."""
        size = self.kernel_size
        first = (index + 1) * ops.cast(mask, "int32") * size
        padded = ops.pad(first, [(0, 0), ((size - 1) // 2, size // 2)])
        ends = [*range(1 - size, 0), None]
        return [padded[:, tap:end] + tap for tap, end in enumerate(ends)]

    def compute_output_spec(self, vectors: Any, index: Any, mask: Any, **_: Any) -> Tensor:
        return keras.KerasTensor((*mask.shape, self.filters), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        names = "filters", "kernel_size", "initializer"
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


@register
class PooledConv(TokenConv):
    """`TokenConv`, then `MaskedPool`. Here the maximum comes first, which leaves fewer positions
    for the bias, the ReLU and the mask."""

    def __init__(self, *args: Any, pool_size: int, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.pool = MaskedPool(pool_size, dtype=self.dtype_policy)

    def call(self, vectors: Tensor, index: Tensor, mask: Tensor, training: bool = False) -> Tensors:
        if _is_plain(index, training):
            return self.pool(super().call(vectors, index, mask, training), mask)
        if index is None:
            vectors, index = as_indexed(vectors)
        size, places = self.pool.size, as_indexed(mask[..., None])[1]
        # Padding repeats the text's last position, which leaves the maximum as it is.
        last = last_places(mask, places)
        pools = [ops.minimum(places[:, ::size] + member, last) for member in range(size)]
        order = ops.reshape(ops.stack(pools), (-1,))
        windows = [kernels.gather(ops.reshape(x, (-1,)), order) for x in self._windows(index, mask)]
        members = ops.split(_sum_of_taps(self._taps(vectors), windows), size)
        maxima, mask = ops.relu(reduce(ops.maximum, members) + self.bias), mask[:, ::size]
        maxima = ops.reshape(maxima, (*ops.shape(mask), self.filters))
        return maxima * ops.cast(mask, maxima.dtype)[..., None], mask

    def compute_output_spec(self, vectors: Any, index: Any, mask: Any, **_: Any) -> Tensors:
        return self.pool.compute_output_spec(
            super().compute_output_spec(vectors, index, mask), mask
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "pool_size": self.pool.size}


@register
class ConvMaxPool(TokenConv):
    """`TokenConv`, then the maximum over the text. Only the winning windows are differentiated."""

    def call(self, vectors: Tensor, index: Tensor, mask: Tensor, training: bool = False) -> Tensor:
        if kernels.on_gpu() or builtin_only.get():
            x = self._by_position(vectors, index, mask)
            return ops.relu(ops.max(ops.where(mask[..., None], x, x[:, :1]), axis=1) + self.bias)
        taps = self._taps(vectors)

        def maxima(index: Tensor, mask: Tensor) -> Tensor:
            return ops.max(kernels.sum_of_gathers(taps, self._real_windows(index, mask)), axis=1)

        if not training:
            return ops.relu(kernels.in_slices(maxima, index, mask) + self.bias)
        windows = self._real_windows(index, mask)
        winners = kernels.argmax_over_time(kernels.sum_of_gathers(ops.stop_gradient(taps), windows))
        batch, time = ops.shape(index)
        winners = winners + ops.arange(batch, dtype="int32")[:, None] * time
        chosen = kernels.gather(ops.reshape(ops.stack(windows, 2), (-1, self.kernel_size)), winners)
        cells = chosen * self.filters + ops.arange(self.filters, dtype="int32")[:, None]
        return ops.relu(
            ops.sum(kernels.gather(ops.reshape(taps, (-1,)), cells), axis=2) + self.bias
        )

    def _real_windows(self, index: Tensor, mask: Tensor) -> list[Tensor]:
        """Padding repeats the first window, which leaves the maximum as it is."""
        return [ops.where(mask, taps, taps[:, :1]) for taps in self._windows(index, mask)]

    def compute_output_spec(self, vectors: Any, index: Any, mask: Any, **_: Any) -> Tensor:
        return keras.KerasTensor((mask.shape[0], self.filters), self.compute_dtype)
