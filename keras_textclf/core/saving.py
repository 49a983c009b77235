"""Saving that never leaves half a file, and loading that refuses what it should."""

import json
import pkgutil
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np

from keras_textclf import layers, text
from keras_textclf.backend import kernels
from keras_textclf.backend.cluster import alone, writes
from keras_textclf.core.description import FORMAT_VERSION, Description
from keras_textclf.core.featurizer_files import load_featurizers, save_featurizers
from keras_textclf.core.migrations.graphs import rebuild
from keras_textclf.core.network import Network
from keras_textclf.data.learned import LearnedRows
from keras_textclf.errors import InputError, TrainingError
from keras_textclf.files import PathLike, atomic
from keras_textclf.threads import claim_runtime

# A file names its layers and featurizers, so all of them must be known before it is read.
for _package in layers, text:
    for _module in pkgutil.iter_modules(_package.__path__):
        import_module(f"{_package.__name__}.{_module.name}")

_OTHER_VOCABULARY = "holds weights for another vocabulary or other labels"
_LEARNED = "learned_rows"


class StoredNetwork(Network):
    """A network that goes into a `.keras` file, and comes out of it, whole."""

    #: The format version of the file that this was read from.
    _file_version = FORMAT_VERSION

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
        weights, learned = self.get_weights(), self.description.learned
        try:
            keras.Model.load_weights(self, filepath, **kwargs)
        except ValueError as error:
            self.set_weights(weights)
            self.description.learned = learned
            if _OTHER_VOCABULARY in str(error):
                raise InputError(f"{filepath} {_OTHER_VOCABULARY}; use load_model.") from None
            raise

    def get_config(self) -> dict[str, Any]:
        graph = keras.Model(self.input, self.output, name=self.name).get_config()
        return {**self.description.get_config(), "graph": graph}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        claim_runtime()
        _check_format(config["format_version"])
        with kernels.making_weights():
            config, graph = rebuild(config, custom_objects)
        model = cls(graph.input, graph.output, Description.from_config(config), graph.name)
        model._file_version = config["format_version"]
        return model

    def save_own_variables(self, store: Any) -> None:
        store["fingerprint"] = np.frombuffer(self.description.fingerprint().encode(), np.uint8)
        store[_LEARNED] = self.description.learned.to_array()

    def load_own_variables(self, store: Any) -> None:
        stored = {name: store[name][()] for name in list(store.keys())}
        # A model that is being loaded has no featurizers yet: it is about to get the file's.
        fingerprint = bytes(stored.get("fingerprint", b"")).decode()
        if self.featurizers and fingerprint != self.description.fingerprint():
            raise InputError(_OTHER_VOCABULARY)
        self.description.learned = LearnedRows.from_array(stored.get(_LEARNED))

    def save_assets(self, dir_path: str) -> None:
        save_featurizers(self.featurizers, Path(dir_path))

    def load_assets(self, dir_path: str | None) -> None:
        if dir_path and not self.featurizers:
            self.featurizers.update(load_featurizers(Path(dir_path), self._file_version))


def _check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"The model file has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade keras_textclf."
        )


def read_model(path: PathLike) -> StoredNetwork:
    """The model in a `.keras` file, or an error that says what is wrong with the file."""
    if not Path(path).exists():
        raise FileNotFoundError(f"There is no model file at {path}.")
    broken = f"{path} is not a whole keras_textclf model file"
    try:
        with zipfile.ZipFile(path) as archive:
            config = json.loads(archive.read("config.json"))
        version = config["config"]["format_version"]
    except zipfile.BadZipFile as error:
        raise InputError(f"{broken}: it is cut short, damaged or no .keras archive.") from error
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{broken}: it was not written by this package.") from error
    try:
        _check_format(version)
        model = keras.saving.load_model(path, safe_mode=True)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (zipfile.BadZipFile, OSError, KeyError, TypeError, ValueError) as error:
        if isinstance(error, OSError) and error.errno:  # The disk's fault, not the file's.
            raise
        raise InputError(f"{broken}: {_reason(error)}") from error
    if missing := [name for name in model.input if name not in model.featurizers]:
        raise InputError(f"{broken}: its assets lack the tokenizer for {', '.join(missing)}.")
    return model


def _reason(error: BaseException) -> str:
    """Keras wraps the cause in pages of config, and puts it last."""
    return str(error).rpartition("Exception encountered: ")[2].strip().partition("\n")[0][:300]
