"""int8 weights for an ONNX graph, in standard ops.

ONNX Runtime's own quantiser scales a whole batch by its largest value, so a text's answer depends
on the texts beside it. Here each token has its own scale, which is also closer to float.
"""

import itertools
from typing import Any

import numpy as np
import onnx

from keras_textclf.export.formats.onnx.graphs import graphs_in
from keras_textclf.export.four_bits import as_four_bits

#: A weight of fewer values than the first stays float; from the second on, its products are int8.
_SMALL, _LARGE = 1024, 100_000
#: Without VNNI instructions, x86 adds two products in 16 bits, which 8-bit weights overflow.
_MOST, _MOST_IN_PRODUCTS = 127, 64


class _Quantizer:
    def __init__(self, graph: Any) -> None:
        self.graph = graph
        self.weights = {
            tensor.name: onnx.numpy_helper.to_array(tensor)
            for tensor in graph.initializer
            if tensor.data_type == onnx.TensorProto.FLOAT and np.prod(tensor.dims) >= _SMALL
        }
        self.nodes: list[Any] = []
        self.names = (f"int8_{number}" for number in itertools.count())

    def run(self) -> None:
        for inner in reversed(list(graphs_in(self.graph))):
            self.nodes = []
            for node in inner.node:
                if result := self.gather(node) or self.product(node):
                    self.nodes.append(onnx.helper.make_node("Identity", [result], node.output))
                else:
                    self.nodes.append(node)
            if inner is self.graph:
                self.restore_the_rest()
            inner.ClearField("node")
            inner.node.extend(self.nodes)
        kept = [tensor for tensor in self.graph.initializer if tensor.name not in self.weights]
        self.graph.ClearField("initializer")
        self.graph.initializer.extend(kept)

    def add(self, op: str, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.nodes.append(onnx.helper.make_node(op, names, [next(self.names)], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, value: np.ndarray | np.generic) -> str:
        name = next(self.names)
        self.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def as_float(self, integers: str | np.ndarray, scales: np.ndarray) -> str:
        return self.add("Mul", self.add("Cast", integers, to=onnx.TensorProto.FLOAT), scales)

    def halved(self, weight: np.ndarray, axis: int | None) -> tuple[str, np.ndarray] | None:
        """As `_rounded`, for a weight that 4 bits can hold. A runtime unpacks it as it loads it."""
        if (found := as_four_bits(weight, axis)) is None:
            return None
        levels, scales = found
        low, high = np.split((levels + 8).view(np.uint8), 2, axis=1)
        pairs = self.constant(low | high << 4)
        halves = [self.add(op, pairs, np.uint8(16)) for op in ("Mod", "Div")]
        joined = self.add("Cast", self.add("Concat", *halves, axis=1), to=onnx.TensorProto.INT8)
        return self.add("Sub", joined, np.int8(8)), scales

    def gather(self, node: Any) -> str | None:
        """A table stays int8 in memory: only the rows that are read become float."""
        table = self.weights.get(node.input[0]) if node.op_type == "Gather" else None
        if table is None or table.ndim != 2 or _attributes(node).get("axis", 0):
            return None
        integers, scales = self.halved(table, None) or _rounded(table, _MOST, axis=0)
        return self.as_float(self.add("Gather", integers, node.input[1]), scales)

    def product(self, node: Any) -> str | None:
        kernel = self.weights.get(node.input[1]) if node.op_type in ("MatMul", "Gemm") else None
        if kernel is None or kernel.ndim != 2 or kernel.size < _LARGE:
            return None
        if any(value != _PLAIN_GEMM[name] for name, value in _attributes(node).items()):
            return None
        integers, scales = self.halved(kernel, 0) or _rounded(kernel, _MOST_IN_PRODUCTS, axis=0)
        x, _, *bias = node.input
        largest = self.add("ReduceMax", self.add("Abs", x), np.array([-1]))
        steps = self.add("Add", self.add("Div", largest, np.float32(_MOST)), np.float32(1e-20))
        zero = np.uint8(128)
        scaled = self.add("Mul", x, self.add("Reciprocal", steps))
        rounded = self.add("QuantizeLinear", scaled, np.float32(1), zero)
        sums = self.add("MatMulInteger", rounded, integers, zero)
        result = self.add("Mul", self.as_float(sums, scales), steps)
        return self.add("Add", result, *bias) if bias else result

    def restore_the_rest(self) -> None:
        """Other weights are int8 in the file only: a runtime makes them float as it loads it."""
        later, self.nodes = self.nodes, []
        holder = onnx.helper.make_graph(later, "", [], [])
        used = {name for inner in graphs_in(holder) for node in inner.node for name in node.input}
        for name, weight in self.weights.items():
            if name in used:
                stored = self.halved(weight, 0) or _rounded(weight, _MOST, _spread_axes(weight))
                self.as_float(*stored)
                self.nodes[-1].output[0] = name
        self.nodes += later


_PLAIN_GEMM = {"alpha": 1, "beta": 1, "transA": 0, "transB": 0}


def _spread_axes(weight: np.ndarray) -> tuple[int, ...]:
    """The axes that share a scale. A convolution's outputs come first, and a matrix's last."""
    return tuple(range(1, weight.ndim)) if weight.ndim > 2 else (0,)


def _attributes(node: Any) -> dict[str, Any]:
    return {entry.name: onnx.helper.get_attribute_value(entry) for entry in node.attribute}


def _rounded(weight: np.ndarray, most: int, axis: Any) -> tuple[np.ndarray, np.ndarray]:
    """Integers from `-most` to `most`, and the scales that turn them back into `weight`."""
    scales = np.maximum(np.abs(weight).max(axis=axis, keepdims=True), 1e-20) / most
    integers = np.round(weight / scales).astype(np.int8)
    return integers, scales[0] if weight.ndim == 2 else scales


def quantize_weights(graph: Any) -> None:
    """In place, on a graph whose constants are all in its outermost level."""
    _Quantizer(graph).run()
