"""The sizes and targets, declared once for all sides."""

from typing import Any

from keras_textclf.threads import core_count

THREADS = core_count()
#: Where the networks of every side cut a text.
MOST_TOKENS, MOST_CHARACTERS = 400, 1014

_WORDS = {"embedding_dim": 128, "embedding_dropout": 0.3, "dropout": 0.5}
#: The options of our builders, which are their defaults. The peers read their sizes from here too.
NETWORKS: dict[str, dict[str, Any]] = {
    "textcnn": {**_WORDS, "embedding_dropout": 0.15, "filters": 100, "kernel_sizes": (2, 3, 4)},
    "bilstm": {**_WORDS, "units": 96, "layers": 1},
    "bilstm_attention": {**_WORDS, "units": 96},
    "rcnn": {**_WORDS, "embedding_dropout": 0.2, "units": 64, "filters": 256},
    "adversarial_lstm": {**_WORDS, "embedding_dropout": 0.15, "units": 64, "epsilon": 6.0},
    "transformer": {
        **_WORDS,
        "embedding_dropout": 0.25,
        "dropout": 0.4,
        "layers": 1,
        "heads": 4,
        "units": 256,
    },
    "charcnn": {"size": "light", "embedding_dim": 64, "filters": 256, "units": 128, "dropout": 0.3},
    "bert": {"preset": "hf://sentence-transformers/all-MiniLM-L6-v2", "dropout": 0.1},
}
#: BERT trains on this many rows of a set.
BERT_ROWS = 1500
#: The share of the rows that a network of any side holds out and never learns, and the most.
HELD_OUT, MOST_HELD_OUT = 0.1, 5000
CPP_FASTTEXT = {"wordNgrams": 2, "epoch": 25, "lr": 0.5, "dim": 50}

OURS, TORCH, STOCK, SVM = "ours", "tuned PyTorch", "stock Keras", "TF-IDF + SVM"
STARTED_TORCH = "tuned PyTorch, from our start"
CPP, SHORT_CPP = "C++ fastText", "C++ fastText, 5 epochs"
#: No target is met where our accuracy ends more than this many points below the peer's,
MOST_BEHIND = 0.5
#: or where half the range of the ratios is more than this share of their mean.
MOST_SPREAD = 0.25
#: Ten times the input may take this many times as long.
MOST_GROWTH = 12


def batch_size(model: str) -> int:
    return {"bert": 32, "charcnn": 64}.get(model, 128)


def training_target(model: str, peer: str) -> float:
    """How many times as fast as `peer` ours should reach the same accuracy."""
    if model == "fasttext":
        return 1.5 if peer == SVM else 2
    return {"textcnn": 3, "bilstm": 2, "bilstm_attention": 2, "rcnn": 2}.get(model, 1.5)
