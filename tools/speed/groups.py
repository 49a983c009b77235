"""The groups of cases: what each runs by default, on which sides, and the tables that it prints."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tools.speed import tables
from tools.speed.features import FEATURES
from tools.speed.results import Case, Found
from tools.speed.settings import CPP, NETWORKS, OURS, SHORT_CPP, STARTED_TORCH, STOCK, SVM, TORCH

_STOCK_MODELS = ("textcnn", "bilstm")
#: Each side's class, and the imports that are left out of its time and its memory.
_SIDES = {
    OURS: ("ours:Ours", ["keras"]),
    STOCK: ("stock_keras:StockKeras", ["keras"]),
    TORCH: ("tuned_torch:TunedTorch", ["torch", "torch._dynamo"]),
    STARTED_TORCH: (
        "started_torch:StartedTorch",
        ["torch", "torch._dynamo", "sklearn.feature_extraction.text"],
    ),
    CPP: ("linear:CppFastText", ["fasttext"]),
    SHORT_CPP: ("linear:CppFastText", ["fasttext"]),
    SVM: ("linear:Svm", ["sklearn.feature_extraction.text", "sklearn.pipeline", "sklearn.svm"]),
}


class Group(NamedTuple):
    #: A method of the sides, or "module:function".
    function: str
    models: Sequence[str]
    sets: Callable[[str], Sequence[str]]
    peers: Callable[[str], Sequence[str]]
    tables: Callable[[dict[Case, Found]], Iterator[str]]
    #: Whether it runs once for each seed. Otherwise it repeats its work within one run.
    seeded: bool = True
    backend: str = "tensorflow"


def _predicting_peers(model: str) -> list[str]:
    if model == "fasttext":
        return [CPP, SVM]
    return [TORCH, STOCK] if model in _STOCK_MODELS else [TORCH]


GROUPS = {
    "linear": Group(
        "time_training",
        ["fasttext"],
        lambda model: ["mr", "thucnews", "imdb"],
        lambda model: [SVM, CPP, SHORT_CPP],
        tables.training,
    ),
    "networks": Group(
        "time_training",
        list(NETWORKS),
        lambda model: ["mr"],
        lambda model: [TORCH] if model in ("charcnn", "bert") else [TORCH, STARTED_TORCH],
        tables.training,
    ),
    "commands": Group(
        "commands:time_command",
        ["fasttext"],
        lambda model: ["mr", "banking77", "thucnews", "imdb"],
        lambda model: [SVM, CPP],
        tables.commands,
    ),
    "predict": Group(
        "time_prediction",
        ["fasttext", *NETWORKS],
        lambda model: ["mr"],
        _predicting_peers,
        tables.prediction,
        seeded=False,
    ),
    "jax": Group(
        "time_first_epoch",
        _STOCK_MODELS,
        lambda model: ["mr"],
        lambda model: [STOCK],
        tables.first_epoch,
        backend="jax",
    ),
    "features": Group(
        "features:time_feature",
        list(FEATURES),
        lambda feature: [FEATURES[feature][1]],
        lambda feature: [],
        tables.features,
        seeded=False,
    ),
}


def entry_point(function: str, side: str, model: str) -> tuple[str, list[str]]:
    """What a new process calls, and what it imports beforehand."""
    if ":" in function:
        uses_keras = model in FEATURES and not model.startswith("read_")
        return function, ["keras"] if uses_keras else []
    name, imports = _SIDES[side]
    if (side, model) == (TORCH, "bert"):
        imports = [*imports, "transformers.models.bert.modeling_bert"]
    return f"sides.{name}.{function}", imports
