"""A bidirectional LSTM over (vectors, index), and RCNN's contexts."""

from typing import Any

import keras
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.backend.base import Tensors
from keras_textclf.layers.base import Masked, Shape, register
from keras_textclf.layers.lookup import as_indexed
from keras_textclf.layers.seeds import initializer, next_seed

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


def _trainable(
    inputs: Tensor, recurrent: Tensor, index: Tensor, reverse: bool, in_order: bool = False
) -> Tensor:
    """`_forward` with a gradient that takes the weights' products once, after its loop.
    `in_order` says that `index` counts through the inputs, one by one."""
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
            d_z = ops.reshape(d_z, (-1, 4 * units))
            if not in_order:
                d_z = kernels.segment_sum(d_z, ops.reshape(index, (-1,)), ops.shape(inputs)[0])
            return d_z, d_recurrent

        return outputs, gradient

    return run(inputs, recurrent)


class _Directions(keras.Layer):
    """Two LSTMs, stored as `Bidirectional` stores them. That layer serialises a temporary as it is
    made, which Keras's loader can mistake for an earlier object at the same address."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.forward_layer = self._lstm(units, go_backwards=False)
        self.backward_layer = self._lstm(units, go_backwards=True)

    def _lstm(self, units: int, go_backwards: bool) -> keras.Layer:
        return keras.layers.LSTM(
            units,
            kernel_initializer=initializer(),
            recurrent_initializer=initializer("orthogonal"),
            seed=next_seed(),
            return_sequences=True,
            go_backwards=go_backwards,
            dtype=self.dtype_policy,
        )

    def build(self, x_shape: Shape) -> None:
        self.forward_layer.build(x_shape)
        self.backward_layer.build(x_shape)


@register
class BiLSTM(Masked):
    """`Bidirectional(LSTM(units, return_sequences=True))` on `vectors[index]`, zero at padding.

    It is called on the three fields of `Tokens`, and returns the two directions apart.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.plain = _Directions(units, dtype=self.dtype_policy)

    def build(self, vectors_shape: Shape) -> None:
        self.plain.build((None, None, vectors_shape[-1]))

    def call(self, vectors: Tensor, index: Tensor, mask: Tensor, training: bool = False) -> Tensors:
        if kernels.on_gpu():
            # cuDNN refuses an empty sequence.
            read = ops.logical_or(mask, ops.arange(ops.shape(mask)[1]) == 0)
            x = vectors if index is None else kernels.gather(vectors, index)
            forward = self.plain.forward_layer(x, mask=read, training=training)
            backward = ops.flip(self.plain.backward_layer(x, mask=read, training=training), 1)
            return tuple(y * ops.cast(mask, y.dtype)[..., None] for y in (forward, backward))
        if index is None and training:
            outputs = self._train_by_position(vectors, mask)
        else:
            tokens = as_indexed(vectors) if index is None else (vectors, index)
            outputs = [self._direction(*tokens, mask, back, training) for back in (False, True)]
        return tuple(ops.transpose(y, (1, 0, 2)) for y in outputs)

    def _operands(self, reverse: bool, dtype: Any) -> Tensors:
        """The kernel, the recurrent kernel, the bias, and a row that shuts the gates."""
        cell = (self.plain.backward_layer if reverse else self.plain.forward_layer).cell
        weights = (ops.cast(x, dtype) for x in (cell.kernel, cell.recurrent_kernel, cell.bias))
        return *weights, ops.full((1, 4 * self.units), _SHUT, dtype)

    def _train_by_position(self, x: Tensor, mask: Tensor) -> list[Tensor]:
        """With two more columns, the product itself adds the bias and shuts the padding."""
        padding = 1 - ops.cast(mask, x.dtype)[..., None]
        x = ops.concatenate([x, ops.ones_like(padding), padding], axis=-1)
        vectors, steps = as_indexed(ops.transpose(x, (1, 0, 2)))
        outputs = []
        for reverse in False, True:
            kernel, recurrent, bias, shut = self._operands(reverse, x.dtype)
            inputs = ops.matmul(vectors, ops.concatenate([kernel, bias[None], shut], axis=0))
            outputs.append(_trainable(inputs, recurrent, steps, reverse, in_order=True))
        return outputs

    def _direction(
        self, vectors: Tensor, index: Tensor, mask: Tensor, reverse: bool, training: bool
    ) -> Tensor:
        """[time, batch, units]."""
        kernel, recurrent, bias, shut = self._operands(reverse, vectors.dtype)
        steps = ops.transpose((index + 1) * ops.cast(mask, "int32"))
        # Next to the product, the bias would be fused with it, and oneDNN would then compile and
        # keep a kernel for each number of vectors.
        inputs = ops.concatenate([shut, ops.matmul(vectors, kernel)], axis=0) + bias
        if training:
            return _trainable(inputs, recurrent, steps, reverse)
        if mask.shape[0] == 1 and kernels.has_lstm(inputs):
            order = -1 if reverse else 1
            return kernels.lstm(kernels.gather(inputs, steps[::order, 0]), recurrent)[::order]
        return _forward(inputs, recurrent, steps, reverse, save=False)[0]

    def compute_output_spec(self, vectors: Any, index: Any, mask: Any, **_: Any) -> Tensors:
        shape = (*mask.shape, self.units)
        return tuple(keras.KerasTensor(shape, self.compute_dtype) for _ in range(2))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}


@register
class Contexts(BiLSTM):
    """Each word's left and right contexts, neither of which includes its own step."""

    def call(self, vectors: Tensor, index: Tensor, mask: Tensor, training: bool = False) -> Tensor:
        forward, backward = super().call(vectors, index, mask, training)
        shape = ops.shape(forward)  # `ops.slice` has a quicker gradient than indexing.
        left = ops.slice(ops.pad(forward, [(0, 0), (1, 0), (0, 0)]), (0, 0, 0), shape)
        right = ops.slice(ops.pad(backward, [(0, 0), (0, 1), (0, 0)]), (0, 1, 0), shape)
        return ops.concatenate([left, right], axis=-1)

    def compute_output_spec(self, vectors: Any, index: Any, mask: Any, **_: Any) -> Tensor:
        return keras.KerasTensor((*mask.shape, 2 * self.units), self.compute_dtype)
