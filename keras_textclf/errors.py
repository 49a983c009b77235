"""The errors that a user can act on. The command line prints them as one line."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """An argument, file or row that cannot be used; the message names it."""


class TrainingError(RuntimeError):
    """Training went wrong and its result must not be used."""


class ExportError(RuntimeError):
    """An export failed its check and was not kept."""


class ForkError(RuntimeError):
    """A model was used in a forked child, where its framework would hang."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"{error.name} is not installed. Install it with: pip install 'keras_textclf[{extra}]'"
        ) from error


class CutWarning(UserWarning):
    """Some texts were longer than the model reads."""


class UselessModelWarning(UserWarning):
    """A model was trained, but does no better than always giving the commonest label."""
