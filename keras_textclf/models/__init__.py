"""The registry: each public module here is one architecture and defines `build_<its name>`."""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from keras_textclf.errors import InputError
from keras_textclf.keras_import import import_keras

if TYPE_CHECKING:
    from keras_textclf.classifier import TextClassifier


def model_names() -> list[str]:
    """The architectures' names, found without importing Keras."""
    return [module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_"]


def get_builder(name: str) -> Callable[..., "TextClassifier"]:
    if name not in model_names():
        raise InputError(f"There is no model {name!r}. Choose from: {', '.join(model_names())}.")
    import_keras()
    return getattr(import_module(f"{__name__}.{name}"), f"build_{name}")
