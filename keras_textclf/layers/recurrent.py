"""A bidirectional LSTM over (rows, index), and RCNN's contexts."""

from typing import Any

import keras
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.backend.base import Tensors
from keras_textclf.layers.lookup import Shape, as_rows, register

#: An input that shuts every gate: state and output are zero at padding, with no mask in the loop.
_SHUT = -1e4


def _forward(
    inputs: Tensor, recurrent: Tensor, index: Tensor, reverse: bool, save: bool
) -> Tensors:
    """Outputs [time, batch, units] and, if `save`, what the gradient needs."""

    def step(state: Tensors, x: Tensors) -> tuple[Tensors, Tensors]:
        hidden, before = state
        z = kernels.gather(inputs, x[0]) + ops.matmul(hidden, recurrent)
        i, f, g, o = ops.split(z, 4, axis=1)
        i, f, g, o = ops.sigmoid(i), ops.sigmoid(f), ops.tanh(g), ops.sigmoid(o)
        kept, added = f * before, i * g
        cell = kept + added
        squashed = ops.tanh(cell)
        hidden = o * squashed
        return (hidden, cell), (hidden, i, f, g, o, kept, squashed) if save else (hidden,)

    zeros = ops.zeros_like(kernels.gather(inputs, index[0])[:, : recurrent.shape[0]])
    return kernels.scan(step, (zeros, zeros), (index,), reverse)


def _trainable(inputs: Tensor, recurrent: Tensor, index: Tensor, reverse: bool) -> Tensor:
    """`_forward` with a gradient that takes the weights' products once, after its loop."""
    units = recurrent.shape[0]

    @ops.custom_gradient
    def run(inputs: Tensor, recurrent: Tensor) -> Any:
        outputs, *saved = _forward(inputs, recurrent, index, reverse, save=True)

        def gradient(*args: Tensor, upstream: Tensor = None) -> Tensors:
            upstream = ops.convert_to_tensor(args[0] if upstream is None else upstream)
            back = ops.transpose(recurrent)

            def step(state: Tensors, x: Tensors) -> tuple[Tensors, Tensors]:
                above, i, f, g, o, kept, squashed = x
                d_hidden = state[0] + above
                d_squashed = d_hidden * o
                d_out = d_squashed * squashed
                d_cell = state[1] + d_squashed - d_out * squashed
                d_g = d_cell * i
                d_added = d_g * g
                gates = (
                    d_added * (1 - i),
                    d_cell * kept * (1 - f),
                    d_g - d_added * g,
                    d_out * (1 - o),
                )
                d_z = ops.concatenate(gates, axis=1)
                return (ops.matmul(d_z, back), d_cell * f), (d_z,)

            zeros = ops.zeros_like(outputs[0])
            (d_z,) = kernels.scan(step, (zeros, zeros), (upstream, *saved), not reverse)
            earlier, later = (outputs[1:], d_z[:-1]) if reverse else (outputs[:-1], d_z[1:])
            d_recurrent = ops.matmul(
                ops.transpose(ops.reshape(earlier, (-1, units))),
                ops.reshape(later, (-1, 4 * units)),
            )
            flat = ops.reshape(d_z, (-1, 4 * units)), ops.reshape(index, (-1,))
            return kernels.segment_sum(*flat, ops.shape(inputs)[0]), d_recurrent

        return outputs, gradient

    return run(inputs, recurrent)


@register
class BiLSTM(keras.Layer):
    """`Bidirectional(LSTM(units, return_sequences=True))` on `rows[index]`, zero at padding.

    Returns the two directions apart. With `index=None`, `rows` is [batch, time, dim].
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        lstm = keras.layers.LSTM(units, return_sequences=True, dtype=self.dtype_policy)
        self.plain = keras.layers.Bidirectional(lstm, merge_mode=None, dtype=self.dtype_policy)

    def build(self, rows_shape: Shape) -> None:
        self.plain.build((None, None, rows_shape[-1]))

    def call(self, rows: Tensor, index: Tensor, keep: Tensor, training: bool = False) -> Tensors:
        if index is None:
            rows, index = as_rows(rows)
        if kernels.on_gpu():
            # cuDNN refuses an empty sequence.
            mask = ops.logical_or(keep, ops.arange(ops.shape(keep)[1]) == 0)
            outputs = self.plain(kernels.gather(rows, index), mask=mask, training=training)
            return tuple(x * ops.cast(keep, x.dtype)[..., None] for x in outputs)
        return tuple(
            ops.transpose(self._direction(rows, index, keep, reverse, training), (1, 0, 2))
            for reverse in (False, True)
        )

    def _direction(
        self, rows: Tensor, index: Tensor, keep: Tensor, reverse: bool, training: bool
    ) -> Tensor:
        """[time, batch, units]."""
        cell = (self.plain.backward_layer if reverse else self.plain.forward_layer).cell
        weights = cell.kernel, cell.recurrent_kernel, cell.bias
        kernel, recurrent, bias = (ops.cast(weight, rows.dtype) for weight in weights)
        shut = ops.full((1, 4 * self.units), _SHUT, rows.dtype)
        steps = ops.transpose((index + 1) * ops.cast(keep, "int32"))
        inputs = ops.concatenate([shut, ops.matmul(rows, kernel) + bias], axis=0)
        if training:
            return _trainable(inputs, recurrent, steps, reverse)
        if keep.shape[0] == 1 and kernels.has_lstm(inputs):
            order = -1 if reverse else 1
            return kernels.lstm(kernels.gather(inputs, steps[::order, 0]), recurrent)[::order]
        return _forward(inputs, recurrent, steps, reverse, save=False)[0]

    def compute_output_spec(self, rows: Any, index: Any, keep: Any, **_: Any) -> Tensors:
        shape = (*keep.shape, self.units)
        return tuple(keras.KerasTensor(shape, self.compute_dtype) for _ in range(2))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}


@register
class Contexts(BiLSTM):
    """Each word's left and right contexts, neither of which includes its own step. With `words`,
    the word's vector stands between them."""

    def __init__(self, units: int, words: bool = True, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.words = words

    def call(self, rows: Tensor, index: Tensor, keep: Tensor, training: bool = False) -> Tensor:
        forward, backward = super().call(rows, index, keep, training)
        shape = ops.shape(forward)  # `ops.slice` has a quicker gradient than indexing.
        left = ops.slice(ops.pad(forward, [(0, 0), (1, 0), (0, 0)]), (0, 0, 0), shape)
        right = ops.slice(ops.pad(backward, [(0, 0), (0, 1), (0, 0)]), (0, 1, 0), shape)
        between = [kernels.gather(rows, index)] if self.words else []
        return ops.concatenate([left, *between, right], axis=-1)

    def compute_output_spec(self, rows: Any, index: Any, keep: Any, **_: Any) -> Tensor:
        width = 2 * self.units + self.words * rows.shape[-1]
        return keras.KerasTensor((*keep.shape, width), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "words": self.words}
