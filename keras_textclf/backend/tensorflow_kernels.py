"""TensorFlow."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_textclf.backend.base import (
    ADAM_EPSILON,
    Job,
    Kernels,
    Step,
    Tensor,
    Tensors,
    builtin_only,
    exporting,
)
from keras_textclf.backend.tensorflow_loop import run_loop
from keras_textclf.backend.tensorflow_tracing import trace
from keras_textclf.data.corpus import Arrays
from keras_textclf.threads import core_count

_WIDE, _SORTED_WIDTH, _SLICE_TOKENS, _LSTM_STEPS = 32, 128, 4096, 48


def _native(value: Any) -> Any:
    return value.value if isinstance(value, keras.Variable) else value


def _parts(dtype: Any, shape: list[int | None]) -> tf.TensorArray:
    """For a loop's results, which differ in their first axis and are joined along it."""
    return tf.TensorArray(dtype, 0, True, infer_shape=False, element_shape=shape)


class TensorFlowKernels(Kernels):
    slices = True
    fuses = False
    overlaps_batches = True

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

    def sum_of_gathers(self, rows: Tensor, indices: Sequence[Tensor]) -> Tensor:
        return tf.add_n([tf.gather(rows, index) for index in indices])

    def segment_sum(self, values: Tensor, index: Tensor, size: Tensor) -> Tensor:
        if values.shape[1] < _SORTED_WIDTH:
            return tf.scatter_nd(index[:, None], values, [size, values.shape[1]])
        order = tf.argsort(index)  # Wide rows add up in half the time if each sum's come together.
        return tf.sparse.segment_sum(values, order, tf.gather(index, order), num_segments=size)

    def scatter_add(self, variable: keras.Variable, index: Tensor, rows: Tensor) -> Tensor:
        # Reading the rows and writing them back takes a third of the time of adding in place.
        rows += self.gather(variable, index)
        tf.raw_ops.ResourceScatterUpdate(
            resource=_native(variable).handle, indices=index, updates=rows
        )
        return rows

    def argmax_over_time(self, x: Tensor) -> Tensor:
        return tf.argmax(x, axis=1, output_type=tf.int32)

    def in_slices(self, function: Callable[..., Tensor], index: Tensor, mask: Tensor) -> Tensor:
        if exporting.get() or mask.shape[0] == 1:
            return function(index, mask)
        places = tf.cast(mask, tf.int32) * (tf.range(tf.shape(mask)[1]) + 1)
        lengths = tf.maximum(tf.reduce_max(places, axis=1), 1)
        count = tf.shape(index)[0]

        def body(start: Tensor, parts: Any) -> Any:
            end = start + _SLICE_TOKENS // lengths[start] + 1
            width = tf.reduce_max(lengths[start:end])
            return end, parts.write(
                parts.size(), function(*(x[start:end, :width] for x in (index, mask)))
            )

        sample = function(index[:1, :1], mask[:1, :1])  # For its type and width; a graph prunes it.
        parts = _parts(sample.dtype, [None, sample.shape[1]])
        return tf.while_loop(lambda start, _: start < count, body, (0, parts))[1].concat()

    def has_lstm(self, x: Tensor) -> bool:
        return not exporting.get() and x.dtype == tf.float32

    def lstm(self, gates: Tensor, recurrent: Tensor) -> Tensor:
        # The op insists on multiplying its inputs by a kernel. So the inputs are one-hot, and the
        # kernel holds the gates of a few steps.
        steps, units = tf.shape(gates)[0], recurrent.shape[0]
        zeros, one_hot = tf.zeros([1, units]), tf.eye(_LSTM_STEPS)[:, None]

        def body(start: Tensor, cell: Tensor, hidden: Tensor, parts: Any) -> Any:
            count = tf.minimum(steps - start, _LSTM_STEPS)
            found = tf.raw_ops.BlockLSTMV2(
                seq_len_max=tf.cast(count, tf.int64),
                x=one_hot[:count, :, :count],
                cs_prev=cell,
                h_prev=hidden,
                w=tf.concat([gates[start : start + count], recurrent], axis=0),
                b=tf.zeros([4 * units]),
                **dict.fromkeys(("wci", "wcf", "wco"), zeros[0]),
            )
            last = (tf.ensure_shape(x[-1], zeros.shape) for x in (found.cs, found.h))
            return start + count, *last, parts.write(parts.size(), found.h)

        start = tf.constant(0), zeros, zeros, _parts(gates.dtype, [None, 1, units])
        return tf.while_loop(lambda start, *_: start < steps, body, start)[-1].concat()

    def scan(self, step: Step, state: Tensors, xs: Tensors, reverse: bool = False) -> Tensors:
        steps = tf.shape(xs[0])[0]

        def series(dtype: Any, shape: Any) -> tf.TensorArray:
            return tf.TensorArray(dtype, steps, clear_after_read=False, element_shape=shape)

        sources = [
            x if isinstance(x, tf.TensorArray) else series(x.dtype, x.shape[1:]).unstack(x)
            for x in xs
        ]
        # This call only shows the outputs' shapes; a graph prunes it.
        samples = step(state, tuple(source.read(0) for source in sources))[1]
        sinks = tuple(series(y.dtype, y.shape) for y in samples)
        # ONNX stacks a loop's outputs in the order made, wherever they were to be written.
        reorder = reverse and builtin_only.get()

        def body(count: Tensor, state: Tensors, sinks: Any) -> Any:
            time = steps - 1 - count if reverse else count
            new, ys = step(state, tuple(source.read(time) for source in sources))
            new = tuple(tf.ensure_shape(a, b.shape) for a, b in zip(new, state, strict=True))
            place = count if reorder else time
            return count + 1, new, tuple(s.write(place, y) for s, y in zip(sinks, ys, strict=True))

        first, *others = tf.while_loop(lambda count, *_: count < steps, body, (0, state, sinks))[2]
        return tf.reverse(first.stack(), [0]) if reorder else first.stack(), *others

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

    def fit(
        self,
        model: keras.Model,
        batches: Iterator[Any],
        branches: int,
        warm_up: Job,
        **options: Any,
    ) -> Any:
        if self.on_gpu():
            return run_loop(model, batches, None, None, **options)
        threads = None if branches == 1 else max(core_count() // branches, 1)
        return run_loop(model, batches, threads, warm_up, **options)

    def inference(self, model: keras.Model) -> Callable[[Arrays], np.ndarray]:
        inputs, lock = model.input, threading.Lock()

        @cache
        def traced(rows: int | None) -> Any:
            """One text gets a graph of its own, in which layers skip what only a batch needs."""
            specs = [tf.TensorSpec([rows, *x.shape[1:]], x.dtype) for x in inputs.values()]
            return trace(lambda *xs: model(dict(zip(inputs, xs, strict=True))), specs)

        def run(arrays: Arrays) -> np.ndarray:
            tensors = [tf.constant(arrays[name]) for name in inputs]
            with lock:
                function = traced(1 if len(tensors[0]) == 1 else None)
            return function(*tensors).numpy()

        return run


KERNELS = TensorFlowKernels()
