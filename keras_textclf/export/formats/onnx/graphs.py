"""Making an ONNX graph small and readable once it has been converted."""

import hashlib
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx

from keras_textclf.runtime.formats.onnx import import_onnxruntime


def graphs_in(graph: Any) -> Iterator[Any]:
    """A graph, then the branches and loop bodies inside it."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def simplified(model: onnx.ModelProto) -> onnx.ModelProto:
    """With constants folded and repeated work removed. This level adds no op of ONNX Runtime's."""
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "simplified.onnx"))
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        graph = onnx.load(options.optimized_model_filepath).graph
    return onnx.helper.make_model(
        graph, opset_imports=model.opset_import, ir_version=model.ir_version
    )


def share_constants(graph: Any) -> None:
    """Move all constants to the outermost graph, and keep one of those that are equal."""
    kept: dict[bytes, str] = {}
    names = {}
    for inner in graphs_in(graph):
        results = {output.name for output in inner.output}
        tensors = list(inner.initializer)
        inner.ClearField("initializer")
        for tensor in tensors:
            if tensor.name in results:  # A graph cannot return another's constant.
                inner.initializer.append(tensor)
                continue
            name, tensor.name = tensor.name, ""
            digest = hashlib.sha256(tensor.SerializeToString()).digest()
            if digest not in kept:
                tensor.name = kept[digest] = name
                graph.initializer.append(tensor)
            names[name] = kept[digest]
    _rename(graph, names)


def separate_slices(graph: Any) -> None:
    """ONNX Runtime prints a warning whenever it loads a file whose branches read both a tensor and
    a slice of it. Such a slice is taken from a copy."""
    for outer in reversed(list(graphs_in(graph))):
        branches = itertools.islice(graphs_in(outer), 1, None)
        read = {name for branch in branches for node in branch.node for name in node.input}
        for place, node in reversed(list(enumerate(outer.node))):
            if node.op_type == "Slice" and {node.input[0], node.output[0]} <= read:
                source, node.input[0] = node.input[0], f"{node.output[0]}_source"
                copy = onnx.helper.make_node("Concat", [source], node.input[:1], axis=0)
                outer.node.insert(place, copy)


def shorten_names(graph: Any) -> None:
    """The converter's names, and its notes on each tensor, are half of a small file."""
    interface = {value.name for value in [*graph.input, *graph.output]} | {""}
    numbers = (f"{number:x}_" for number in itertools.count())
    names: dict[str, str] = {}
    for inner in graphs_in(graph):
        del inner.value_info[:]
        inner.name, inner.doc_string = "graph", ""
        made = [value.name for value in [*inner.input, *inner.initializer]]
        for node in inner.node:
            node.name = ""
            made += node.output
        names.update((name, next(numbers)) for name in made if name not in interface)
    _rename(graph, names)


def _rename(graph: Any, names: dict[str, str]) -> None:
    for inner in graphs_in(graph):
        for value in [*inner.input, *inner.output, *inner.initializer]:
            value.name = names.get(value.name, value.name)
        for node in inner.node:
            node.input[:] = [names.get(name, name) for name in node.input]
            node.output[:] = [names.get(name, name) for name in node.output]
