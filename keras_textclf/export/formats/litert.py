"""Writing the TFLite file: raw bytes in, builtin ops only."""

import contextlib
import io
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from keras_textclf.backend import Tensor
from keras_textclf.backend.base import builtin_only
from keras_textclf.core.network import Network
from keras_textclf.export.four_bits import as_four_bits
from keras_textclf.export.lite_graphs import tidy
from keras_textclf.export.one_text import featurize_one
from keras_textclf.export.serving import (
    label_bytes,
    metadata_of,
    outputs_of,
    save_signatures,
    switched_on,
)
from keras_textclf.runtime.formats.litert import IDENTIFIER

#: The converter puts first the signature whose name sorts first. LiteRT accelerates a file only
#: if its first one has ops, and runs that one for a client that names none.
_SORTS_LAST = "z_"
_ALIGNMENT = 16
#: The ops that take int4 weights, and as which input.
_FOUR_BIT_INPUTS = {schema.BuiltinOperator.FULLY_CONNECTED: 1, schema.BuiltinOperator.GATHER: 0}


def write(model: Network, path: Path, quantize: bool) -> None:
    metadata = np.frombuffer(metadata_of(model), np.uint8)

    def labels() -> dict[str, Tensor]:
        return {"metadata": tf.constant(metadata)}

    def serve(text: Tensor) -> dict[str, Tensor]:
        # LiteRT lets a client resize any axis. This fails on several texts, instead of mixing them.
        text = tf.reshape(text, tf.shape(text)[1:])
        # Java cannot call a signature that has no input, so the metadata is here too.
        return {**outputs_of(model, featurize_one(model, text), label_bytes), **labels()}

    text = tf.TensorSpec([1, None], tf.uint8, name="text")
    signatures: Any = {"serving_default": (serve, [text]), f"{_SORTS_LAST}labels": (labels, [])}
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        with switched_on(builtin_only):
            save_signatures(Path(folder), signatures)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, list(signatures))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        converter.optimizations = [tf.lite.Optimize.DEFAULT] if quantize else []
        # Else a layer normalisation's scale is folded into the next kernel, and spoils its 4 bits.
        converter._experimental_disable_fuse_mul_and_fc = quantize
        converted = schema.ModelT.InitFromPackedBuf(converter.convert(), 0)
    tidy(converted)
    _name_the_interface(converted)
    _halve_weights(converted)
    path.write_bytes(_packed(converted))


def _name_the_interface(converted: schema.ModelT) -> None:
    """Give a client that uses no signatures the same names, and the probabilities as output 0."""
    for signature in converted.signatureDefs:
        signature.signatureKey = signature.signatureKey.removeprefix(_SORTS_LAST.encode())
        graph = converted.subgraphs[signature.subgraphIndex]
        for port in [*(signature.inputs or ()), *signature.outputs]:
            graph.tensors[port.tensorIndex].name = port.name
        signature.outputs.sort(key=lambda port: (port.name != b"probabilities", port.name))
        graph.outputs = [port.tensorIndex for port in signature.outputs]


def _halve_weights(converted: schema.ModelT) -> None:
    """Store as int4 those int8 weights that one op reads, and that lose nothing by it."""
    operators = [(graph, op) for graph in converted.subgraphs for op in graph.operators or ()]
    readers = Counter(graph.tensors[i].buffer for graph, op in operators for i in op.inputs)
    for graph, operator in operators:
        kind = converted.operatorCodes[operator.opcodeIndex].builtinCode
        if kind not in _FOUR_BIT_INPUTS:
            continue
        weights = graph.tensors[operator.inputs[_FOUR_BIT_INPUTS[kind]]]
        buffer = converted.buffers[weights.buffer]
        is_quantized = weights.quantization is not None and weights.quantization.scale is not None
        if not is_quantized or buffer.data is None or readers[weights.buffer] > 1:
            continue
        scales = weights.quantization.scale[:, None]
        values = buffer.data.view(np.int8).reshape(weights.shape) * scales
        if found := as_four_bits(values, 1 if len(scales) > 1 else None):
            levels, scales = found
            nibbles = levels.ravel().view(np.uint8) & 15
            buffer.data = nibbles[::2] | nibbles[1::2] << 4
            is_lookup = kind == schema.BuiltinOperator.GATHER  # Its output is still integers.
            for tensor in [weights, graph.tensors[operator.outputs[0]]] if is_lookup else [weights]:
                tensor.type = schema.TensorType.INT4
                tensor.quantization.scale = scales


class _AlignedBuffer(schema.BufferT):
    """The schema asks for this alignment, which its generated code does not give."""

    def Pack(self, builder: flatbuffers.Builder) -> int:
        if self.data is not None:
            builder.Prep(_ALIGNMENT, len(self.data))
        return super().Pack(builder)


def _packed(converted: schema.ModelT) -> bytes:
    converted.buffers = [_AlignedBuffer(buffer.data) for buffer in converted.buffers]
    builder = flatbuffers.Builder()
    builder.Finish(converted.Pack(builder), IDENTIFIER)
    return builder.Output()
