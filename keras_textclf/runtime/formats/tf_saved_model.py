"""Running a SavedModel, on TensorFlow."""

import json
import shlex
from pathlib import Path
from typing import Any
from urllib.parse import quote

from keras_textclf.keras_import import import_tensorflow
from keras_textclf.runtime.exported import NOT_OURS, ExportedModel, Outputs
from keras_textclf.runtime.versions import newest_version
from keras_textclf.threads import claim_runtime

_FILES = "saved_model.pb", "variables/variables.index", "variables/variables.data-*"


class ServedModel(ExportedModel):
    name, suffix = "tf_saved_model", ""

    @classmethod
    def recognizes(cls, path: Path) -> bool:
        return path.is_dir()

    @staticmethod
    def example_call(path: Path, text: str) -> str:
        model = quote(path.resolve().parent.name, safe="")
        body = json.dumps({"instances": [text]}, ensure_ascii=False)
        return shlex.join(["curl", "-d", body, f"http://localhost:8501/v1/models/{model}:predict"])

    def _open(self, path: Path) -> bytes:
        folder = newest_version(path)
        _check_readable(folder)
        self._tf = import_tensorflow()
        claim_runtime()
        self._loaded = self._tf.saved_model.load(str(folder))
        if "labels" not in self._loaded.signatures:
            raise ValueError(NOT_OURS)
        return self._loaded.signatures["labels"]()["metadata"].numpy()[0]

    def serve(self, texts: list[Any]) -> Outputs:
        claim_runtime()
        outputs = self._loaded.signatures["serving_default"](text=self._tf.constant(texts))
        return {name: value.numpy() for name, value in outputs.items()}


def _check_readable(folder: Path) -> None:
    """TensorFlow blames the device for a file that is missing or may not be read."""
    for pattern in _FILES:
        place = folder / pattern
        entries = place.parent.iterdir() if place.parent.is_dir() else ()
        if not (files := [entry for entry in entries if entry.match(place.name)]):
            raise ValueError(f"{folder} has no {pattern}")
        for file in files:
            file.open("rb").close()
