"""Running an export from Python. A `.tflite` file needs neither Keras nor TensorFlow."""

import json
import threading
from pathlib import Path
from typing import Any

import numpy as np

from keras_textclf.data.examples import as_texts
from keras_textclf.errors import ForkError, InputError
from keras_textclf.files import PathLike
from keras_textclf.heads import Head, head_of_kind
from keras_textclf.runtime.predictor import Predictor
from keras_textclf.runtime.versions import newest_version
from keras_textclf.threads import claim_runtime

_BATCH = 256


class ExportedModel(Predictor):
    def __init__(self, metadata: bytes) -> None:
        self.metadata: dict[str, Any] = json.loads(metadata)
        kind = "multi_label" if self.metadata["multi_label"] else "single_label"
        self._head = head_of_kind(kind, self.metadata["label_names"])
        self._thresholds = np.array(self.metadata["thresholds"], np.float32)
        self.max_length: int = self.metadata["max_length"]

    @property
    def head(self) -> Head:
        return self._head

    @property
    def thresholds(self) -> np.ndarray:
        return self._thresholds

    @property
    def text_columns(self) -> list[str]:
        return self.metadata["text_columns"]

    @property
    def text_joiner(self) -> str:
        return self.metadata["text_joiner"]

    def predict(self, texts: Any) -> np.ndarray:
        """Probabilities, float32 [texts, labels]."""
        encoded = [
            text.encode(errors="ignore") for text in as_texts(texts, columns=self.text_columns)
        ]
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

        claim_runtime()
        self._constant = tf.constant
        self._loaded = tf.saved_model.load(str(folder))
        super().__init__(self._loaded.signatures["labels"]()["metadata"].numpy()[0])

    def serve(self, texts: list[Any]) -> dict[str, np.ndarray]:
        """The outputs of `serving_default`."""
        claim_runtime()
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
    except (ImportError, PermissionError, ForkError):
        raise
    except Exception as error:  # Each runtime has error classes of its own.
        raise InputError(f"{path} is not a whole keras_textclf export.") from error
