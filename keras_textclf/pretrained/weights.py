"""The tensors of a Hugging Face checkpoint, whichever way they are stored."""

import pickle
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from keras_textclf.errors import InputError, require
from keras_textclf.pretrained.repository import Folder

#: By name, a function that reads each tensor.
Readers = dict[str, Callable[[], np.ndarray]]


class Weights:
    """Tensors as float32, by their names in the bare encoder. Each is read when it is asked for."""

    def __init__(self, repository: Folder, prefix: str) -> None:
        """`prefix` is what a checkpoint with a head, such as a masked LM, calls its encoder."""
        self._readers: Readers = {}
        for name, read in _readers(repository).items():
            name = re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))
            self._readers[name.removeprefix(f"{prefix}.")] = read

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._readers:
            raise InputError(f"its weights lack {name}")
        tensor = self._readers[name]()
        if "float" not in tensor.dtype.name:
            raise InputError(f"its weights are quantised to {tensor.dtype}")
        return tensor.astype(np.float32, copy=False)

    def dense(self, *names: str) -> list[np.ndarray]:
        """The kernel and the bias of these linear layers side by side, as Keras holds them."""
        kernel = np.hstack([self[f"{name}.weight"].T for name in names])
        return [kernel, np.concatenate([self._bias(name) for name in names])]

    def norm(self, name: str) -> list[np.ndarray]:
        return [self[f"{name}.weight"], self._bias(name)]

    def _bias(self, name: str) -> np.ndarray:
        """Zeros for a layer that has none."""
        if f"{name}.bias" in self._readers:
            return self[f"{name}.bias"]
        return np.zeros(len(self[f"{name}.weight"]), np.float32)


def _readers(repository: Folder) -> Readers:
    for file, open_file in (("model.safetensors", _safetensors), ("pytorch_model.bin", _pickled)):
        if path := repository.find(file):
            return open_file(path)
        if index := repository.json(f"{file}.index.json"):
            readers: Readers = {}
            for shard in sorted(set(index["weight_map"].values())):
                readers |= open_file(repository.get(Path(shard).name))
            return readers
    raise repository.missing("model.safetensors or pytorch_model.bin")


def _safetensors(path: Path) -> Readers:
    file = require("safetensors", "bert").safe_open(path, framework="numpy")
    return {name: partial(file.get_tensor, name) for name in file.keys()}  # noqa: SIM118


def _pickled(path: Path) -> Readers:
    """PyTorch's restricted reader builds tensors and runs nothing else that the file names."""
    try:
        import torch
    except ModuleNotFoundError:
        torch = None
    if torch is None or torch.__version__ < "2.6":  # Before that, the reader could be escaped.
        raise InputError(
            f"it has only {path.name}, which takes PyTorch to read safely: "
            "pip install 'keras_textclf[torch]'"
        )
    with path.open("rb") as file:
        if file.read(1) == pickle.PROTO:  # The newer format is a zip archive.
            raise InputError(
                f"its {path.name} has the format of PyTorch before 1.6, which cannot be read "
                "safely. If you trust it, convert it in Python: "
                "torch.save(torch.load(path, weights_only=False), path)"
            )
    try:
        tensors = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # PyTorch's own message advises switching the restriction off.
        raise InputError(f"its {path.name} is damaged, or holds more than tensors") from error

    def read(name: str) -> np.ndarray:
        tensor = tensors[name].detach()
        return (tensor.float() if tensor.is_floating_point() else tensor).numpy()

    return {name: partial(read, name) for name in tensors}
