"""Writing the SavedModel, for TF Serving."""

from pathlib import Path

import keras
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from keras_textclf.backend import Tensor
from keras_textclf.core.network import Network
from keras_textclf.export.graph_ops import codes_of_strings
from keras_textclf.export.serving import metadata_of, probabilities_of, save_signatures

_WARM_UP_TEXT = "A warm-up request. 预热请求。"


def write_saved_model(model: Network, folder: Path) -> None:
    names = [str(name) for name in model.label_names]
    thresholds, metadata = model.thresholds, metadata_of(model)

    def serve(text: Tensor) -> dict[str, Tensor]:
        probabilities = probabilities_of(model, codes_of_strings(text), None)
        decided = model.head.decide(probabilities, thresholds, keras.ops)
        score = model.head.confidence(probabilities, decided, keras.ops)
        label = _joined(tf.constant(names), decided)
        return {"label": label, "score": score, "probabilities": probabilities}

    def labels() -> dict[str, Tensor]:
        fields = {"label_names": names, "thresholds": thresholds, "metadata": [metadata]}
        return {name: tf.constant(value) for name, value in fields.items()}

    text = tf.TensorSpec([None], tf.string, name="text")
    save_signatures(folder, {"serving_default": (serve, [text]), "labels": (labels, [])})
    _write_warm_up(folder / "assets.extra")


def _joined(names: Tensor, decided: Tensor) -> Tensor:
    """The names of each text's decided labels, with a vertical bar between them."""
    follows = tf.cumsum(tf.cast(decided, tf.int32), axis=1, exclusive=True) > 0
    parts = tf.where(decided, tf.where(follows, "|" + names, names), "")
    return tf.strings.reduce_join(parts, axis=1)


def _write_warm_up(folder: Path) -> None:
    folder.mkdir()
    with tf.io.TFRecordWriter(str(folder / "tf_serving_warmup_requests")) as writer:
        for batch in 1, 16:
            log = prediction_log_pb2.PredictionLog()
            request = log.predict_log.request
            request.model_spec.signature_name = "serving_default"
            request.inputs["text"].CopyFrom(tf.make_tensor_proto([_WARM_UP_TEXT] * batch))
            writer.write(log.SerializeToString())
