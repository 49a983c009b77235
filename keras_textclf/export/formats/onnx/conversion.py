"""From a TensorFlow function to ONNX: tf2onnx, with our own rules for the ops that it lacks, gets
wrong without an error, or makes slow."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
from tf2onnx import optimizer, tf_loader, tfonnx, utils

from keras_textclf.backend.tensorflow_tracing import trace

#: The newest that tf2onnx writes, and the first that can join strings. The ops that the two have
#: in common mean the same in both.
_CONVERTER_OPSET, OPSET = 18, 20
_IR_VERSION = 9
_COLUMNS = np.array([1])
#: tf2onnx's other passes are slow, and ONNX Runtime does their work later.
_PASSES = {"remove_identity": optimizer.IdentityOptimizer}
_RULES: dict[str, Any] = {}


class _Builder:
    """Adds ONNX nodes to tf2onnx's graph: `new.Add(a, b)` gives the name of the sum."""

    def __init__(self, graph: Any) -> None:
        self.graph = graph

    def __getattr__(self, op: str) -> Callable[..., str]:
        def add(*inputs: str | np.ndarray, **attributes: Any) -> str:
            names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
            return self.graph.make_node(op, names, attr=attributes).output[0]

        return add

    def _constant(self, value: np.ndarray) -> str:
        return self.graph.make_const(utils.make_name("constant"), value).output[0]

    def like(self, tensor: str, value: float) -> np.ndarray:
        """A scalar of a tensor's type."""
        return np.array(value, onnx.helper.tensor_dtype_to_np_dtype(self.graph.get_dtype(tensor)))


def _rule(op: str) -> Callable[[Callable[..., str]], None]:
    """Registers `make(builder, *inputs)` as what a TensorFlow op becomes."""

    def register(make: Callable[..., str]) -> None:
        def handle(graph: Any, node: Any, *_: Any) -> None:
            result = make(_Builder(graph), *node.input)
            kept = {"shapes": node.output_shapes, "dtypes": node.output_dtypes}
            graph.remove_node(node.name)
            graph.make_node("Identity", [result], name=node.name, outputs=node.output, **kept)

        _RULES[op] = handle, []

    return register


@_rule("FloorMod")
def _floor_mod(new: _Builder, x: str, y: str) -> str:
    """tf2onnx rounds a negative integer's quotient towards zero, here and in the next."""
    return new.Mod(x, y)


@_rule("FloorDiv")
def _floor_div(new: _Builder, x: str, y: str) -> str:
    return new.Div(new.Sub(x, new.Mod(x, y)), y)


@_rule("Erfc")
def _erfc(new: _Builder, x: str) -> str:
    """GELU's `erfc(-x / sqrt(2))` is spelled as runtimes expect it, who then make it one op."""
    product = new.graph.get_node_by_output(x)
    if product.type == "Mul" and product.inputs[0].type == "Neg" and product.inputs[1].is_const():
        divisor = new.like(x, 1 / product.inputs[1].get_tensor_value())
        return new.Add(new.Erf(new.Div(product.inputs[0].input[0], divisor)), new.like(x, 1))
    return new.Sub(new.like(x, 1), new.Erf(x))


@_rule("Square")
def _square(new: _Builder, x: str) -> str:
    """As runtimes expect it in a layer normalisation, which they then make one op."""
    return new.Pow(x, new.like(x, 2))


@_rule("SelectV2")
def _select(new: _Builder, condition: str, x: str, y: str) -> str:
    """tf2onnx makes six ops of this, and NaN of an infinity that was not selected."""
    if new.graph.get_dtype(x) == onnx.TensorProto.BOOL:
        return new.Or(new.And(condition, x), new.And(new.Not(condition), y))
    return new.Where(condition, x, y)


@_rule("ScatterNd")
def _scatter(new: _Builder, indices: str, values: str, shape: str) -> str:
    """Values at one index add up in TensorFlow; by ONNX's default, the result is undefined."""
    zeros = new.Expand(new.like(values, 0), new.Cast(shape, to=onnx.TensorProto.INT64))
    if new.graph.get_rank(values) == 1:
        return new.ScatterElements(zeros, new.Squeeze(indices, _COLUMNS), values, reduction="add")
    return new.ScatterND(
        zeros, new.Cast(indices, to=onnx.TensorProto.INT64), values, reduction="add"
    )


@_rule("Where")
def _nonzero(new: _Builder, mask: str) -> str:
    """For a vector. NonZero takes several times as long."""
    if new.graph.get_rank(mask) != 1:
        return new.Transpose(new.NonZero(mask))
    places = new.Range(np.array(0), new.Size(mask), np.array(1))
    return new.Unsqueeze(new.Compress(places, mask), _COLUMNS)


@_rule("ReduceJoin")
def _join_columns(new: _Builder, strings: str, axis: str) -> str:
    """Each row of a matrix as one string: neighbours are joined until one column is left."""
    rounds = max(new.graph.get_shape(strings)[1] - 1, 1).bit_length()
    empty = new.Expand(np.array([[""]], object), new.Shape(strings))
    strings = new.Concat(strings, empty, axis=1)
    for size in reversed(range(rounds)):
        end = np.array([2 << size])
        even, odd = (
            new.Slice(strings, np.array([i]), end, _COLUMNS, np.array([2])) for i in (0, 1)
        )
        strings = new.StringConcat(even, odd)
    return new.Squeeze(strings, _COLUMNS)


def _gather_elements(graph: Any) -> None:
    """From a vector, GatherElements takes the same values as Gather, several times as fast."""
    for node in list(graph.get_nodes()):
        for inner in (node.get_body_graphs() or {}).values():
            _gather_elements(inner)
        if node.type != "Gather" or graph.get_rank(node.input[0]) != 1:
            continue
        if (rank := graph.get_rank(index := node.input[1])) == 1:
            node.type = "GatherElements"
        elif rank:
            new = _Builder(graph)
            flat = new.GatherElements(node.input[0], new.Reshape(index, np.array([-1])))
            graph.replace_inputs(node, [flat, new.Shape(index)])
            node.type = "Reshape"
            node.attr.clear()
    graph.topological_sort(graph.get_nodes())


def convert(function: Callable[..., Any], spec: tf.TensorSpec) -> Any:
    """An `onnx.ModelProto` with the function's input and outputs.

    These are the steps of `tf2onnx.convert.from_function`, which itself only logs an op that it
    cannot convert, and copies the graph and its weights for each of some thirty passes.
    """
    traced = trace(function, [spec])
    inputs = {traced.inputs[0].name: spec.name}
    outputs = {tensor.name: name for name, tensor in traced.structured_outputs.items()}
    frozen = tf_loader.from_function(traced, list(inputs), list(outputs))
    with tf.Graph().as_default() as source:
        tf.import_graph_def(frozen, name="")
        graph = tfonnx.process_tf_graph(
            source,
            opset=_CONVERTER_OPSET,
            custom_op_handlers=_RULES,
            input_names=list(inputs),
            output_names=list(outputs),
            tensors_to_rename=inputs | outputs,
        )
        graph = optimizer.optimize_graph(graph, catch_errors=False, optimizers=_PASSES)
    _gather_elements(graph)
    converted = graph.make_model("")
    del converted.opset_import[:]
    converted.opset_import.append(onnx.helper.make_opsetid("", OPSET))
    converted.ir_version = _IR_VERSION
    return converted
