"""Writing the SavedModel, for TF Serving."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from keras_textclf.backend import Tensor
from keras_textclf.export.graph_ops import codes_of_strings
from keras_textclf.export.serving import metadata_of, probabilities_of, save_signatures

_WARM_UP_TEXT = "A warm-up request. 预热请求。"


def write_saved_model(model: Any, folder: Path) -> None:
    names = [str(name) for name in model.label_names]
    thresholds, metadata = model.thresholds, metadata_of(model)

    def serve(text: Tensor) -> dict[str, Tensor]:
        probabilities = probabilities_of(model, codes_of_strings(text), None)
        decide = _several_labels if model.multi_label else _one_label
        label, score = decide(probabilities, tf.constant(names), thresholds)
        return {"label": label, "score": score, "probabilities": probabilities}

    def labels() -> dict[str, Tensor]:
        fields = {"label_names": names, "thresholds": thresholds, "metadata": [metadata]}
        return {name: tf.constant(value) for name, value in fields.items()}

    text = tf.TensorSpec([None], tf.string, name="text")
    save_signatures(folder, {"serving_default": (serve, [text]), "labels": (labels, [])})
    _write_warm_up(folder / "assets.extra")


def _one_label(
    probabilities: Tensor, names: Tensor, thresholds: np.ndarray
) -> tuple[Tensor, Tensor]:
    # Labels that miss their threshold rank below all that reach it, as in `decisions.decide`.
    ranks = probabilities
    if thresholds.any():
        ranks = tf.where(probabilities >= thresholds, probabilities, probabilities - 2)
    best = tf.argmax(ranks, axis=1)
    return tf.gather(names, best), tf.gather(probabilities, best, batch_dims=1)


def _several_labels(
    probabilities: Tensor, names: Tensor, thresholds: np.ndarray
) -> tuple[Tensor, Tensor]:
    chosen = probabilities >= thresholds
    follows = tf.cumsum(tf.cast(chosen, tf.int32), axis=1, exclusive=True) > 0
    parts = tf.where(chosen, tf.where(follows, "|" + names, names), "")
    score = tf.reduce_prod(tf.where(chosen, probabilities, 1 - probabilities), axis=1)
    return tf.strings.reduce_join(parts, axis=1), score


def _write_warm_up(folder: Path) -> None:
    folder.mkdir()
    with tf.io.TFRecordWriter(str(folder / "tf_serving_warmup_requests")) as writer:
        for batch in 1, 16:
            log = prediction_log_pb2.PredictionLog()
            request = log.predict_log.request
            request.model_spec.signature_name = "serving_default"
            request.inputs["text"].CopyFrom(tf.make_tensor_proto([_WARM_UP_TEXT] * batch))
            writer.write(log.SerializeToString())
