"""Writing the TFLite file: raw bytes in, builtin ops only."""

import contextlib
import io
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_textclf.backend import Tensor
from keras_textclf.backend.base import builtin_only
from keras_textclf.core.network import Network
from keras_textclf.export.graph_ops import codes_of_bytes
from keras_textclf.export.serving import metadata_of, probabilities_of, save_signatures


def write_tflite(model: Network, path: Path, quantize: bool) -> None:
    metadata = np.frombuffer(metadata_of(model), np.uint8)

    def serve(text: Tensor) -> dict[str, Tensor]:
        probabilities = probabilities_of(model, codes_of_bytes(text), 1)
        return {"probabilities": tf.reshape(probabilities, [1, len(model.label_names)])}

    def labels() -> dict[str, Tensor]:
        return {"metadata": tf.constant(metadata)}

    text = tf.TensorSpec([1, None], tf.uint8, name="text")
    signatures: Any = {"serving_default": (serve, [text]), "labels": (labels, [])}
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        token = builtin_only.set(True)
        try:
            save_signatures(Path(folder), signatures)
        finally:
            builtin_only.reset(token)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, list(signatures))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        converter.optimizations = [tf.lite.Optimize.DEFAULT] if quantize else []
        path.write_bytes(converter.convert())
