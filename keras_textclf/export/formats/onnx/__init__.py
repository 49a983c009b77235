"""Writing the ONNX file: a batch of raw bytes in, standard ops only."""

from pathlib import Path

import onnx
import tensorflow as tf

from keras_textclf.backend import Tensor
from keras_textclf.backend.base import builtin_only
from keras_textclf.core.network import Network
from keras_textclf.export.decoding import ByteLimit, codes_of_bytes
from keras_textclf.export.formats.onnx import graphs
from keras_textclf.export.formats.onnx.conversion import convert
from keras_textclf.export.formats.onnx.int8 import quantize_weights
from keras_textclf.export.serving import (
    featurize,
    label_strings,
    metadata_of,
    outputs_of,
    switched_on,
)


def write(model: Network, path: Path, quantize: bool) -> None:
    metadata = metadata_of(model)

    def serve(text: Tensor) -> dict[str, Tensor]:
        # Many ops fail on an empty array, so a batch of no texts is run as one of an empty text.
        batch = tf.shape(text)[0]
        text = tf.pad(text, [(0, tf.maximum(1 - batch, 0)), (0, 0)])
        features = featurize(model, codes_of_bytes(text, ByteLimit.of(model)))
        outputs = {key: x[:batch] for key, x in outputs_of(model, features, label_strings).items()}
        # As an output, since JavaScript cannot read a file's properties.
        return {**outputs, "metadata": tf.constant([metadata])}

    with switched_on(builtin_only):
        converted = convert(serve, tf.TensorSpec([None, None], tf.uint8, name="text"))
    converted = graphs.simplified(converted)
    graphs.share_constants(converted.graph)
    if quantize:
        quantize_weights(converted.graph)
    graphs.separate_slices(converted.graph)
    graphs.shorten_names(converted.graph)
    _name_the_axes(converted.graph, len(model.label_names))
    converted.producer_name = "keras_textclf"
    path.write_bytes(converted.SerializeToString())


def _name_the_axes(graph: onnx.GraphProto, labels: int) -> None:
    for value in [*graph.input, *graph.output]:
        tensor = value.type.tensor_type
        axes = ["batch", "bytes" if value.name == "text" else labels][: len(tensor.shape.dim)]
        shape = [1] if value.name == "metadata" else axes
        value.type.CopyFrom(onnx.helper.make_tensor_type_proto(tensor.elem_type, shape))
