"""The sets, sizes and targets, declared once for all sides."""

from typing import Any, NamedTuple

from keras_textclf.threads import core_count

THREADS = core_count()


class Shape(NamedTuple):
    """Where a set's texts are cut, and whether each Han character is a token."""

    tokens: int
    characters: int
    chinese: bool = False


SETS = {"mr": Shape(56, 270), "imdb": Shape(400, 1014), "thucnews": Shape(32, 54, chinese=True)}

_WORDS = {"embedding_dim": 300, "embedding_dropout": 0.3, "dropout": 0.5}
#: The options of our builders. The peers read their sizes from here too.
SIZES: dict[str, dict[str, Any]] = {
    "textcnn": {**_WORDS, "filters": 100, "kernel_sizes": (3, 4, 5)},
    "bilstm": {**_WORDS, "units": 128, "layers": 1},
    "bilstm_attention": {**_WORDS, "units": 128},
    "rcnn": {**_WORDS, "units": 128, "filters": 256},
    "charcnn": {
        "size": "small",
        "embedding_dim": 128,
        "filters": 256,
        "units": 1024,
        "dropout": 0.5,
    },
    "adversarial_lstm": {**_WORDS, "units": 128, "epsilon": 3.0},
    "transformer": {
        **_WORDS,
        "embedding_dim": 128,
        "dropout": 0.3,
        "layers": 2,
        "heads": 4,
        "units": 256,
    },
    "bert": {"preset": "hf://sentence-transformers/all-MiniLM-L6-v2", "dropout": 0.1},
    "fasttext": {"ngrams": 2},
}
CPP_FASTTEXT = {"wordNgrams": 2, "epoch": 25, "lr": 0.5, "dim": 50}
#: The models that also have a stock Keras peer.
STOCK_MODELS = ("textcnn", "bilstm", "bilstm_attention", "rcnn")
#: How the neural peers train to the end.
HELD_OUT, PATIENCE, MOST_EPOCHS = 0.1, 2, 40

OURS, TORCH, STOCK, CPP, SVM = "ours", "tuned PyTorch", "stock Keras", "C++ fastText", "SVM"
#: A ratio counts only where our accuracy is at most this many points below the peer's.
MOST_BEHIND = 0.5
#: Ten times the input may take this many times as long.
MOST_GROWTH = 12


def batch_size(model: str) -> int:
    return {"bert": 32, "fasttext": 256}.get(model, 64)


def peers_of(model: str) -> list[str]:
    return [CPP, SVM] if model == "fasttext" else [TORCH] + [STOCK] * (model in STOCK_MODELS)


def target(group: str, model: str, peer: str) -> float | None:
    """How many times as fast as `peer` ours should be."""
    if group == "train" and model in STOCK_MODELS:
        return ({TORCH: 2, STOCK: 5} if model == "textcnn" else {TORCH: 1.5, STOCK: 4})[peer]
    if group == "predict":
        return {TORCH: 5 if model == "textcnn" else 1.5, CPP: 2}.get(peer)
    return {"train": 1.2, "linear": 2, "single": 20, "export": 2, "backends": 1.5}.get(group)
