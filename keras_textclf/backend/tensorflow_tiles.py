"""Running a function of whole texts through XLA without a compilation for every batch.

The batch is cut into tiles whose shape depends on its rounded length alone. A tile's temporaries
stay in the processor's cache, and the gradient computes them again instead of storing them.
"""

from collections.abc import Callable
from functools import cache, partial

import tensorflow as tf

from keras_textclf.backend.base import Tensor

Function = Callable[..., Tensor]
_TILE_TOKENS = 1024
#: Fewer tokens or shorter texts would not repay a compilation.
_LEAST_TOKENS, _LEAST_LENGTH = 512, 64


def in_tiles(function: Function, x: Tensor, keep: Tensor) -> Tensor:
    @tf.custom_gradient
    def run(x: Tensor) -> tuple[Tensor, Function]:
        return _call(function, x, keep), lambda dy: _call(_gradient_of(function), x, keep, dy)

    return run(x)


@cache
def _gradient_of(function: Function) -> Function:
    def gradient(x: Tensor, keep: Tensor, upstream: Tensor) -> Tensor:
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x, keep)
        return tape.gradient(y, x, upstream)

    return gradient


def _call(function: Function, *tensors: Tensor) -> Tensor:
    specs = (tf.TensorSpec([None, None, *x.shape[2:]], x.dtype) for x in tensors)
    return _traced(function, *specs)(*tensors)


@cache
def _traced(function: Function, *specs: tf.TensorSpec) -> Function:
    trace = partial(tf.function, autograph=False, input_signature=specs)
    compiled = trace(function, jit_compile=True)
    return trace(lambda *tensors: _tiled(function, compiled, *tensors))


def _power_of_two_below(number: Tensor) -> Tensor:
    powers = 2 ** tf.range(30)
    return tf.reduce_max(tf.where(powers <= number, powers, 1))


def _tiled(function: Function, compiled: Function, *tensors: Tensor) -> Tensor:
    count, length = tf.unstack(tf.shape(tensors[0])[:2])
    sample = function(*(x[:0] for x in tensors))  # For its width; a graph prunes it.

    def by_tiles() -> Tensor:
        width = length + -length % tf.maximum(_power_of_two_below(length) // 4, 8)
        rows = _power_of_two_below(_TILE_TOKENS // width)

        def tile(x: Tensor, start: Tensor) -> Tensor:
            room = [[0, tf.maximum(start + rows - count, 0)], [0, width - length], [0, 0]]
            padded = tf.pad(x[start : start + rows], room[: len(x.shape)])
            return tf.ensure_shape(padded, [None, None, *x.shape[2:]])

        def body(start: Tensor, parts: tf.TensorArray) -> tuple[Tensor, tf.TensorArray]:
            y = compiled(*(tile(x, start) for x in tensors))
            return start + rows, parts.write(start // rows, y[: count - start, :length])

        shape = [None, None, sample.shape[2]]
        parts = tf.TensorArray(sample.dtype, -(-count // rows), infer_shape=False)
        parts = tf.while_loop(lambda start, _: start < count, body, (tf.constant(0), parts))[1]
        return tf.ensure_shape(parts.concat(), shape)

    is_small = (count * length < _LEAST_TOKENS) | (length < _LEAST_LENGTH)
    return tf.cond(is_small, lambda: function(*tensors), by_tiles)
