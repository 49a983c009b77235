"""Writes some of the benchmark's exports, with whichever version of the package is on the path."""

import sys
from pathlib import Path

import numpy as np

import keras_textclf as ktc

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"


def make(name: str, data: Path) -> "ktc.TextClassifier":
    """A model with the version's defaults. One whose answers are not scored is left untrained."""
    rows = ktc.read_dataset(data / ("thucnews" if name == "thucnews" else "mr") / "train.csv.gz")
    if name == "thucnews":
        model = ktc.build_fasttext(rows)
        model.fit(verbose=0)
    elif name == "minilm":
        model = ktc.build_bert(
            rows.texts[::4], rows.labels[::4], preset=f"hf://{MINILM}", trainable=False
        )
        model.fit(verbose=0)
    elif name == "bert":
        model = ktc.build_bert(rows, preset=f"hf://{SMALL_BERT}")
    elif name == "elmo":
        model = ktc.build_elmo(rows, source=data / "elmo_reference" / "allennlp")
    else:
        model = getattr(ktc, f"build_{name}")(rows)
    return model


def main(data: Path, targets: list[Path]) -> None:
    for target in targets:
        print(f"Writing {target}", file=sys.stderr)
        model = make(target.stem, data)
        model.export(target, quantize=target.stem == "minilm")
        if target.stem == "minilm":
            kernel, bias = (w / model.temperature for w in model.logits_layer.get_weights())
            np.savez(target.with_suffix(".npz"), kernel=kernel, bias=bias)


if __name__ == "__main__":
    main(Path(sys.argv[1]), list(map(Path, sys.argv[2:])))
