"""Saving that never leaves half a file, and loading that refuses what it should."""

import json
import pkgutil
import tempfile
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_textclf import layers, text
from keras_textclf.errors import InputError, TrainingError
from keras_textclf.files import PathLike, atomic
from keras_textclf.parts import check_format
from keras_textclf.training.cluster import alone, writes

# A file names its layers and featurizers, so all of them must be known before it is read.
for _package in layers, text:
    for _module in pkgutil.iter_modules(_package.__path__):
        import_module(f"{_package.__name__}.{_module.name}")


class SafeSaving:
    """The saving methods of `TextClassifier`."""

    parts: Any
    weights: Any

    def check_finite(self) -> None:
        if not all(np.isfinite(weight.numpy()).all() for weight in self.weights):
            raise TrainingError("The model's weights are not finite, so it was not written.")

    def save(self, filepath: PathLike, overwrite: bool = True) -> None:
        """Write a `.keras` file. An earlier one stays whole until the new one is."""
        if Path(filepath).suffix != ".keras":
            raise InputError(f"{filepath} must end in .keras. For serving, use export().")
        self._write(keras.Model.save, filepath, overwrite)

    def save_weights(self, filepath: PathLike, overwrite: bool = True) -> None:
        self._write(keras.Model.save_weights, filepath, overwrite)

    def _write(self, writer: Any, filepath: PathLike, overwrite: bool) -> None:
        if not overwrite and Path(filepath).exists():
            raise FileExistsError(f"{filepath} exists, and overwrite is False.")
        self.check_finite()
        if writes():
            with alone(), atomic(filepath) as draft:
                writer(self, draft)

    def load_weights(self, filepath: PathLike, **kwargs: Any) -> None:
        """As in Keras, but weights of another vocabulary or other labels are refused."""
        before = [weight.numpy() for weight in self.weights]
        try:
            keras.Model.load_weights(self, filepath, **kwargs)
        except ValueError as error:
            keras.Model.set_weights(self, before)
            if _OTHER_VOCABULARY in str(error):
                raise InputError(f"{filepath} {_OTHER_VOCABULARY}; use load_model.") from None
            raise

    def save_own_variables(self, store: Any) -> None:
        store["fingerprint"] = np.frombuffer(self.parts.fingerprint().encode(), np.uint8)

    def load_own_variables(self, store: Any) -> None:
        # A model that is being loaded has no featurizers yet: it is about to get the file's.
        saved = bytes(store["fingerprint"][()]).decode() if "fingerprint" in store.keys() else ""  # noqa: SIM118
        if self.parts.featurizers and saved != self.parts.fingerprint():
            raise InputError(_OTHER_VOCABULARY)

    def save_assets(self, dir_path: str) -> None:
        self.parts.save_assets(Path(dir_path))

    def load_assets(self, dir_path: str | None) -> None:
        if dir_path and not self.parts.featurizers:
            self.parts.load_assets(Path(dir_path))

    def __reduce__(self) -> tuple[Any, ...]:
        with alone(), tempfile.TemporaryDirectory() as folder:
            keras.Model.save(self, path := Path(folder, "model.keras"))
            return _unpickle, (path.read_bytes(),)


_OTHER_VOCABULARY = "holds weights for another vocabulary or other labels"


def _unpickle(content: bytes) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.keras")).write_bytes(content)
        return load_model(path)


def load_model(path: PathLike) -> Any:
    """The `TextClassifier` in a `.keras` file. No code in the file is run."""
    import_module("keras_textclf.classifier")
    if not Path(path).exists():
        raise FileNotFoundError(f"There is no model file at {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            config = json.loads(archive.read("config.json"))
        check_format(config["config"]["format_version"])
        return keras.saving.load_model(path, safe_mode=True)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (zipfile.BadZipFile, OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a whole keras_textclf model file.") from error
