"""Scoring in worker processes: `python -m tools.score_in_workers MODEL.keras TEXTS.txt`.

The model travels by pickle, as it would to a Spark, Ray or Beam worker, once for each worker.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import keras_textclf as ktc

_worker: dict[str, Any] = {}


def _receive(model: Any) -> None:
    _worker["model"] = model


def _classify(texts: list[str]) -> list[Any]:
    return _worker["model"].classify(texts)


def score(model: Any, texts: list[str], workers: int = 2, size: int = 1000) -> list[Any]:
    parts = [texts[start : start + size] for start in range(0, len(texts), size)]
    # TensorFlow does not survive a fork.
    with ProcessPoolExecutor(workers, get_context("spawn"), _receive, (model,)) as pool:
        return [label for labels in pool.map(_classify, parts) for label in labels]


if __name__ == "__main__":
    print(
        *score(ktc.load_model(sys.argv[1]), Path(sys.argv[2]).read_text("utf-8").splitlines()),
        sep="\n",
    )
