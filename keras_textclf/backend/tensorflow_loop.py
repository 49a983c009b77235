"""Keras's training loop on TensorFlow, with less work around each step."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_textclf.backend.base import Job, Tensor
from keras_textclf.backend.tensorflow_tracing import trace
from keras_textclf.threads import read_ahead


def run_loop(
    model: keras.Model, batches: Iterator[Any], threads: int | None, warm_up: Job, **options: Any
) -> Any:
    """`keras.Model.fit`, with at most this many `threads` for any one op of a plain step."""
    first = next(batches)
    signature, every = _signature(first), itertools.chain([first], batches)
    is_plain = not (model.run_eagerly or model.jit_compile or tf.distribute.has_strategy())
    if not is_plain or model.steps_per_execution > 1:
        data = tf.data.Dataset.from_generator(lambda: every, output_signature=signature)
        return keras.Model.fit(model, data.prefetch(2), **options)
    model.make_train_function()
    if not isinstance(model.train_function, _DirectStep):
        model.train_function = _DirectStep(model, model.train_function, threads)
    with model.train_function.feeding(every, signature, warm_up) as placeholder:
        return keras.Model.fit(model, placeholder, **options)


def _on_threads(function: Any, specs: list[tf.TensorSpec], threads: int) -> Callable[..., Any]:
    """A traced function whose ops use at most this many threads each. Only a `tf.data` pipeline
    can set that for less than the whole process, so each call is one element of a pipeline."""
    given = [
        tf.Variable(tf.zeros([n or 0 for n in spec.shape], spec.dtype), False, shape=spec.shape)
        for spec in specs
    ]
    options = tf.data.Options()
    options.threading.max_intra_op_parallelism = threads
    # These would run a step before it is asked for.
    options.autotune.enabled = options.experimental_optimization.apply_default_optimizations = False
    call = tf.autograph.experimental.do_not_convert(lambda _: function(*map(tf.identity, given)))
    results = iter(tf.data.Dataset.from_tensors(0).repeat().map(call).with_options(options))

    def run(*tensors: Tensor) -> Any:
        for variable, tensor in zip(given, tensors, strict=True):
            variable.assign(tensor, read_value=False)
        return next(results)

    return run


def _signature(batch: Any) -> Any:
    def spec(path: tuple[Any, ...], array: np.ndarray) -> tf.TensorSpec:
        varying = min(array.ndim, 2) if path[0] == 0 else 1  # Inputs vary in length too.
        return tf.TensorSpec([None] * varying + list(array.shape[varying:]), array.dtype)

    return keras.tree.pack_sequence_as(
        batch, [spec(*item) for item in keras.tree.flatten_with_path(batch)]
    )


class _DirectStep:
    """A model's `train_function`, which during `fit` calls the traced step on our batches itself.

    Keras's own draws them through `tf.data` and two nested functions, which costs more than the
    whole step of a small model.
    """

    def __init__(
        self, model: keras.Model, own_function: Callable[[Any], Any], threads: int | None
    ) -> None:
        self._model, self._own_function, self._threads = model, own_function, threads
        self._traced: dict[str, Any] = {}
        self._logs: Iterator[Any] | None = None

    def __call__(self, iterator: Any) -> Any:
        if self._logs is None or not isinstance(iterator, tf.data.Iterator):  # `train_on_batch`
            return self._own_function(iterator)
        return next(self._logs)

    @contextmanager
    def feeding(
        self, batches: Iterator[Any], signature: Any, warm_up: Job
    ) -> Iterator[tf.data.Dataset]:
        """Gives an endless data set to hand to Keras, which is never read."""

        def step(*tensors: Tensor) -> Any:
            return self._model.train_step(keras.tree.pack_sequence_as(signature, tensors))

        def run(tensors: list[Tensor]) -> Any:
            if key not in self._traced:  # Not earlier: a callback may yet freeze a layer.
                specs, threads = keras.tree.flatten(signature), self._threads
                traced = trace(step, specs)
                if warm_up:  # TensorFlow now compiles the step, on one core and with no Python.
                    beside.submit(warm_up)
                self._traced[key] = _on_threads(traced, specs, threads) if threads else traced
            return self._traced[key](*tensors)

        key = repr(signature)
        tensors = ([tf.constant(x) for x in keras.tree.flatten(batch)] for batch in batches)
        with closing(read_ahead(tensors)) as ready, ThreadPoolExecutor(1) as beside:
            self._logs = map(run, ready)
            try:
                yield tf.data.Dataset.from_tensors(0).repeat()
            finally:
                self._logs = None
