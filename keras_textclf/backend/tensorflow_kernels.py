"""TensorFlow."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_textclf.backend.base import (
    ADAM_EPSILON,
    Arrays,
    Kernels,
    Step,
    Tensor,
    Tensors,
    builtin_only,
    exporting,
)

_WIDE, _SLICE_TOKENS = 32, 4096


def _native(value: Any) -> Any:
    return value.value if isinstance(value, keras.Variable) else value


class TensorFlowKernels(Kernels):
    slices = True
    fuses = False

    def on_gpu(self) -> bool:
        return not builtin_only.get() and bool(tf.config.list_logical_devices("GPU"))

    def distinct(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if builtin_only.get():
            return super().distinct(x)
        values, index = tf.raw_ops.UniqueV2(x=x, axis=[0])
        values.set_shape([None, *x.shape[1:]])
        return values, index

    def gather(self, rows: Tensor, index: Tensor) -> Tensor:
        return tf.gather(_native(rows), index)

    def gather_sum(self, rows: Tensor, index: Tensor) -> Tensor:
        if builtin_only.get():
            return super().gather_sum(rows, index)
        count = tf.shape(index)[0]
        if rows.shape[1] >= _WIDE or rows.dtype != tf.float32:
            owners = tf.broadcast_to(tf.range(count)[:, None], tf.shape(index))
            return tf.sparse.segment_sum(rows, tf.reshape(index, [-1]), tf.reshape(owners, [-1]))
        # Narrow rows are far quicker as a sparse product. Its (text, row) pairs are written as
        # one int64 each, since stacking two columns would cost more than the product.
        pairs = tf.cast(index, tf.int64) * 2**32 + tf.cast(tf.range(count), tf.int64)[:, None]
        sums = tf.raw_ops.SparseTensorDenseMatMul(
            a_indices=tf.bitcast(tf.reshape(pairs, [-1]), tf.int32),
            a_values=tf.ones([tf.size(index)]),
            a_shape=tf.cast([count, tf.shape(rows)[0]], tf.int64),
            b=rows,
        )
        return tf.ensure_shape(sums, [None, rows.shape[1]])

    def segment_sum(self, values: Tensor, index: Tensor, size: Tensor) -> Tensor:
        return tf.math.unsorted_segment_sum(values, index, size)

    def scatter_add(self, variable: keras.Variable, index: Tensor, rows: Tensor) -> None:
        _native(variable).scatter_add(tf.IndexedSlices(rows, index))

    def argmax_over_time(self, x: Tensor) -> Tensor:
        return tf.argmax(x, axis=1, output_type=tf.int32)

    def in_slices(self, function: Callable[..., Tensor], index: Tensor, keep: Tensor) -> Tensor:
        if exporting.get():
            return function(index, keep)
        places = tf.cast(keep, tf.int32) * (tf.range(tf.shape(keep)[1]) + 1)
        lengths = tf.maximum(tf.reduce_max(places, axis=1), 1)
        count = tf.shape(index)[0]

        def body(start: Tensor, parts: Any) -> Any:
            end = start + _SLICE_TOKENS // lengths[start] + 1
            width = tf.reduce_max(lengths[start:end])
            return end, parts.write(
                parts.size(), function(*(x[start:end, :width] for x in (index, keep)))
            )

        sample = function(index[:1, :1], keep[:1, :1])  # For its type and width; a graph prunes it.
        parts = tf.TensorArray(
            sample.dtype, 0, True, infer_shape=False, element_shape=[None, sample.shape[1]]
        )
        return tf.while_loop(lambda start, _: start < count, body, (0, parts))[1].concat()

    def scan(
        self, step: Step, state: Tensors, xs: Tensors, reverse: bool = False
    ) -> tuple[Tensors, Tensors]:
        steps = tf.shape(xs[0])[0]
        sources = [tf.TensorArray(x.dtype, steps, element_shape=x.shape[1:]).unstack(x) for x in xs]
        # This call only shows the outputs' shapes; a graph prunes it.
        samples = step(state, tuple(x[0] for x in xs))[1]
        sinks = tuple(tf.TensorArray(y.dtype, steps, element_shape=y.shape) for y in samples)

        def body(count: Tensor, state: Tensors, sinks: Any) -> Any:
            time = steps - 1 - count if reverse else count
            new, ys = step(state, tuple(source.read(time) for source in sources))
            new = tuple(tf.ensure_shape(a, b.shape) for a, b in zip(new, state, strict=True))
            return count + 1, new, tuple(s.write(time, y) for s, y in zip(sinks, ys, strict=True))

        _, state, sinks = tf.while_loop(lambda count, *_: count < steps, body, (0, state, sinks))
        return state, tuple(sink.stack() for sink in sinks)

    def adam(
        self, variable: Any, mean: Any, square: Any, gradient: Tensor, rate: Tensor, betas: Any
    ) -> None:
        handles = [_native(value).handle for value in (variable, mean, square)]
        tf.raw_ops.ResourceApplyAdam(
            **dict(zip(("var", "m", "v"), handles, strict=True)),
            **{"beta1": betas[0], "beta2": betas[1], "beta1_power": 0.0, "beta2_power": 0.0},
            lr=rate,
            epsilon=ADAM_EPSILON,
            grad=gradient,
        )

    def gradients(
        self,
        model: keras.Model,
        function: Callable[[list[Tensor]], tuple[Tensor, Tensor]],
        tensors: list[Tensor],
        variables: Sequence[keras.Variable],
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        sources = [*tensors, *map(_native, variables)]
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(sources)
            loss, output = function(tensors)
        found = tape.gradient(loss, sources, unconnected_gradients="zero")
        return loss, output, [tf.convert_to_tensor(gradient) for gradient in found]

    def feed(self, batches: Iterator[Any]) -> Any:
        def spec(path: tuple[Any, ...], array: np.ndarray) -> tf.TensorSpec:
            varying = min(array.ndim, 2) if path[0] == 0 else 1  # Inputs vary in length too.
            return tf.TensorSpec([None] * varying + list(array.shape[varying:]), array.dtype)

        first = next(batches)
        signature = keras.tree.pack_sequence_as(
            first, [spec(*item) for item in keras.tree.flatten_with_path(first)]
        )
        every = itertools.chain([first], batches)
        return tf.data.Dataset.from_generator(lambda: every, output_signature=signature).prefetch(2)

    def inference(self, model: keras.Model) -> Callable[[Arrays], np.ndarray]:
        specs = {name: tf.TensorSpec(x.shape, x.dtype) for name, x in model.input.items()}
        traced = tf.function(model, autograph=False).get_concrete_function(specs)
        return lambda arrays: traced({k: tf.constant(v) for k, v in arrays.items()}).numpy()


KERNELS = TensorFlowKernels()
