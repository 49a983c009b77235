"""Writing the SavedModel, for TF Serving."""

from pathlib import Path

import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from keras_textclf.backend import Tensor
from keras_textclf.core.network import Network
from keras_textclf.export.decoding import ByteLimit, codes_of_strings
from keras_textclf.export.serving import (
    featurize,
    label_strings,
    metadata_of,
    outputs_of,
    save_signatures,
)

_WARM_UP_TEXT = "A warm-up request. 预热请求。"


def write(model: Network, folder: Path, quantize: bool) -> None:
    names = [str(name) for name in model.label_names]
    fields = {"label_names": names, "thresholds": model.thresholds}
    metadata = metadata_of(model)

    def serve(text: Tensor) -> dict[str, Tensor]:
        features = featurize(model, codes_of_strings(text, ByteLimit.of(model)))
        return outputs_of(model, features, label_strings)

    def labels() -> dict[str, Tensor]:
        values = {**fields, "metadata": [metadata]}
        return {name: tf.constant(value) for name, value in values.items()}

    def describe(text: Tensor) -> dict[str, Tensor]:
        """`labels` once for each text. TF Serving calls only a signature that has an input, and
        splits every output of a batch along its first axis."""
        first = tf.zeros_like(text, tf.int32)
        values = {**fields, "metadata": metadata}
        return {name: tf.gather(tf.constant(value)[None], first) for name, value in values.items()}

    text = [tf.TensorSpec([None], tf.string, name="text")]
    save_signatures(
        folder,
        {"serving_default": (serve, text), "describe": (describe, text), "labels": (labels, [])},
    )
    _write_warm_up(folder / "assets.extra")


def _write_warm_up(folder: Path) -> None:
    folder.mkdir()
    with tf.io.TFRecordWriter(str(folder / "tf_serving_warmup_requests")) as writer:
        for batch in 1, 16:
            log = prediction_log_pb2.PredictionLog()
            request = log.predict_log.request
            request.model_spec.signature_name = "serving_default"
            request.inputs["text"].CopyFrom(tf.make_tensor_proto([_WARM_UP_TEXT] * batch))
            writer.write(log.SerializeToString())
