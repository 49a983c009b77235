"""Import Keras, or say in one line why its backend cannot start."""

import os
from traceback import walk_tb
from types import ModuleType

from keras_textclf.collector import collector_paused

BACKENDS = ("tensorflow", "jax", "torch")


def import_keras() -> ModuleType:
    """Return Keras on a supported backend, or raise a one-line `ImportError`."""
    try:
        with collector_paused():
            import keras
    except Exception as error:  # Beside the wrong NumPy, TensorFlow raises AttributeError.
        raise ImportError(_explain(error)) from error
    if keras.backend.backend() not in BACKENDS:
        raise ImportError(_unsupported(keras.backend.backend()))
    return keras


def import_tensorflow() -> ModuleType:
    """Return TensorFlow, for a SavedModel, or raise a one-line `ImportError`."""
    try:
        with collector_paused():
            import tensorflow
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "tensorflow":
            message = "A SavedModel needs TensorFlow. Install it with: pip install tensorflow"
            raise ImportError(message) from error
        raise ImportError(_explain(error)) from error
    return tensorflow


def _unsupported(backend: str) -> str:
    return (
        f"The Keras backend {backend!r} is not supported. "
        f"Set KERAS_BACKEND to one of: {', '.join(BACKENDS)}."
    )


def _explain(error: Exception) -> str:
    chosen = os.environ.get("KERAS_BACKEND")
    if chosen and chosen not in BACKENDS:
        return _unsupported(chosen)
    if isinstance(error, ModuleNotFoundError) and error.name in BACKENDS:
        requirement = "tensorflow" if error.name == "tensorflow" else f"keras_textclf[{error.name}]"
        return (
            f"The Keras backend {error.name} is not installed. "
            f"Choose another with KERAS_BACKEND, or install it with: pip install '{requirement}'"
        )
    reason = " ".join(f"{type(error).__name__}: {error}".split())
    return (
        f"{_failing_package(error)} failed to import ({reason}). Its version may not suit another "
        "package's, such as NumPy's: install keras_textclf in a new virtual environment."
    )


def _failing_package(error: Exception) -> str:
    """Read from the traceback, since Keras may import more backends than the chosen one."""
    for frame, _ in walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package in BACKENDS:
            return package
    return "keras"
