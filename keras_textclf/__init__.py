"""Text classification on Keras 3. Names load on first use, so importing this starts no backend."""

from importlib import import_module
from typing import Any

from keras_textclf.models import model_names

__version__ = "0.1.0"

_HOMES = {
    "Dataset": "data.dataset",
    "read_dataset": "data.dataset",
    "InputError": "errors",
    "TextClassifier": "classifier",
    "load_model": "saving",
    "join_cluster": "training.cluster",
    "load_export": "export.runtimes",
    "retrain": "selection.retraining",
    "auto_train": "selection.auto",
    "compare": "selection.comparison",
    "distill": "selection.distillation",
    "shrink": "selection.shrinking",
    "SklearnClassifier": "selection.estimator",
    **{f"build_{name}": f"models.{name}" for name in model_names()},
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
