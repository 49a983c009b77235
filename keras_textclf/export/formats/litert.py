"""Writing the TFLite file: raw bytes in, builtin ops only."""

import contextlib
import io
import tempfile
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from keras_textclf.backend import Tensor
from keras_textclf.backend.base import builtin_only
from keras_textclf.core.network import Network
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
        converted = schema.ModelT.InitFromPackedBuf(converter.convert(), 0)
    tidy(converted)
    _name_the_interface(converted)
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
