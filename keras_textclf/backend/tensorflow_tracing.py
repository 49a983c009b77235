"""Graphs that are freed with their model."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.ops import gradient_registry


def trace(function: Callable[..., Any], specs: list[tf.TensorSpec]) -> Any:
    """`function` as a graph, to be run and not differentiated.

    TensorFlow registers each custom gradient for the life of the process, which would keep the
    graph and all its weights in memory. It has no public way to take one back.
    """
    traced = tf.function(function, autograph=False).get_concrete_function(*specs)
    for op in traced.graph.get_operations():
        if op.type == "IdentityN" and (name := op.node_def.attr["_gradient_op_type"].s.decode()):
            gradient_registry._registry[name]["type"] = None
    return traced
