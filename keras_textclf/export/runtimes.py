"""Running an export from Python. A `.tflite` file needs neither Keras nor TensorFlow."""

import json
import threading
from pathlib import Path
from typing import Any

import numpy as np

from keras_textclf.data.examples import as_texts
from keras_textclf.errors import InputError
from keras_textclf.evaluation.predictor import Predictor
from keras_textclf.export.versions import newest_version
from keras_textclf.files import PathLike

_BATCH = 256


class ExportedModel(Predictor):
    def __init__(self, metadata: bytes) -> None:
        fields = json.loads(metadata)
        self.label_names = fields["label_names"]
        self.thresholds = np.array(fields["thresholds"], np.float32)
        self.multi_label = fields["multi_label"]
        self.max_length: int = fields["max_length"]
        self.text_columns: list[str] = fields["text_columns"]
        self.text_joiner: str = fields["text_joiner"]

    def predict(self, texts: Any) -> np.ndarray:
        """Probabilities, float32 [texts, labels]."""
        encoded = [text.encode(errors="ignore") for text in as_texts(texts)]
        order = np.argsort([len(text) for text in encoded], kind="stable")
        result = np.empty((len(encoded), len(self.label_names)), np.float32)
        for start in range(0, len(order), _BATCH):
            rows = order[start : start + _BATCH]
            result[rows] = self._run([encoded[row] for row in rows])
        return result

    def _run(self, texts: list[bytes]) -> Any:
        raise NotImplementedError


class LiteModel(ExportedModel):
    def __init__(self, path: Path) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._interpreter = Interpreter(model_content=path.read_bytes())
        super().__init__(self._interpreter.get_signature_runner("labels")()["metadata"].tobytes())
        self._serve = self._interpreter.get_signature_runner("serving_default")
        self._lock = threading.Lock()

    def _run(self, texts: list[bytes]) -> Any:
        with self._lock:
            inputs = (np.frombuffer(text + b"\0", np.uint8)[None] for text in texts)
            return [self._serve(text=text)["probabilities"][0] for text in inputs]


class ServedModel(ExportedModel):
    def __init__(self, folder: Path) -> None:
        import tensorflow as tf

        self._constant = tf.constant
        self._loaded = tf.saved_model.load(str(folder))
        super().__init__(self._loaded.signatures["labels"]()["metadata"].numpy()[0])

    def serve(self, texts: list[Any]) -> dict[str, np.ndarray]:
        """The outputs of `serving_default`."""
        outputs = self._loaded.signatures["serving_default"](text=self._constant(texts))
        return {name: value.numpy() for name, value in outputs.items()}

    def _run(self, texts: list[bytes]) -> Any:
        return self.serve(texts)["probabilities"]


def load_export(path: PathLike) -> ExportedModel:
    """A `.tflite` file, a SavedModel, or the newest version in a folder of SavedModels."""
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"There is no model at {path}.")
    try:
        return ServedModel(newest_version(path)) if path.is_dir() else LiteModel(path)
    except ImportError:
        raise
    except Exception as error:  # Each runtime has error classes of its own.
        raise InputError(f"{path} is not a whole keras_textclf export.") from error
