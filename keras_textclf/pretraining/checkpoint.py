"""The file from which an unfinished pretraining goes on. It holds no words."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from keras_textclf.errors import InputError
from keras_textclf.files import atomic

if TYPE_CHECKING:
    import keras

CHECKPOINT_FILE = "checkpoint.npz"


@dataclass
class Progress:
    size: str
    seed: int
    #: Of the passages that are trained on.
    fingerprint: str
    seconds: float = 0.0
    steps: int = 0
    tokens: int = 0
    #: On the held-out passages, each time that it was measured.
    perplexities: list[float] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with np.load(path) as saved:
                return cls(**json.loads(str(saved["progress"])))
        except OSError:
            raise
        except Exception as error:  # NumPy, zipfile and json have error classes of their own.
            raise InputError(f"{path} is damaged, or is no checkpoint of ours.") from error


def _variables(model: "keras.Model") -> list["keras.Variable"]:
    return [*model.trainable_weights, *model.optimizer.variables]


def save(path: Path, model: "keras.Model", progress: Progress) -> None:
    arrays: dict[str, Any] = {str(n): v.numpy() for n, v in enumerate(_variables(model))}
    with atomic(path) as draft, draft.open("wb") as file:
        np.savez(file, progress=json.dumps(dataclasses.asdict(progress)), **arrays)


def restore(path: Path, model: "keras.Model") -> None:
    with np.load(path) as saved:
        for number, variable in enumerate(_variables(model)):
            variable.assign(saved[str(number)])
