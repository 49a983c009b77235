"""Hold real pretrained encoders to the `tokenizers` and `transformers` libraries.

    python -m tools.check_encoders DATA_FOLDER [PRESET ...]

For each encoder it prints the test set with the least share of texts whose ids are equal, and the
largest gap between hidden states. It fails if either is past its limit. It downloads 3.5 GB.
"""

import csv
import gzip
import sys
from pathlib import Path

import click
import numpy as np
import tokenizers
import torch
import transformers

from keras_textclf.data.examples import chunk_slices
from keras_textclf.pretrained.encoders import Checkpoint, load_encoder
from keras_textclf.pretrained.repository import open_repository
from keras_textclf.pretrained.tokenizer_files import read_tokenizer
from keras_textclf.text.arrays import NUMPY

PRESETS = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "answerdotai/ModernBERT-base",
)
LEAST_EQUAL, MOST_GAP = 0.999, 1e-4


def read_texts(path: Path) -> list[str]:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return [row["text"] for row in csv.DictReader(file)]


def shares_equal(preset: str, test_sets: dict[str, list[str]]) -> dict[str, float]:
    repository = open_repository(preset)
    ours = read_tokenizer(repository)
    theirs = tokenizers.Tokenizer.from_file(str(repository.get("tokenizer.json")))
    theirs.no_truncation()
    theirs.no_padding()
    shares = {}
    for name, texts in test_sets.items():
        equal = 0
        for rows in chunk_slices(texts, 100_000):
            ids, starts, lengths = ours.featurizer.encode_texts(texts[rows])
            expected = theirs.encode_batch_fast(texts[rows], add_special_tokens=False)
            for start, length, encoding in zip(starts, lengths, expected, strict=True):
                equal += ours.order[ids[start : start + length]].tolist() == encoding.ids
        shares[name] = equal / len(texts)
    return shares


def gaps(preset: str, checkpoint: Checkpoint, texts: list[str]) -> tuple[float, float]:
    """How far our hidden states are from those of `transformers`, and how far its own are from
    what it gives in float64."""
    ids = checkpoint.featurizer.pad(NUMPY, checkpoint.featurizer.encode_texts(texts))
    ours = checkpoint.hidden_states(ids)[ids > 0]
    inputs = transformers.AutoTokenizer.from_pretrained(preset)(
        texts, padding=True, return_tensors="pt"
    )
    model = transformers.AutoModel.from_pretrained(preset)
    with torch.no_grad():
        single, double = (
            model.to(dtype)(**inputs)[0][inputs["attention_mask"] > 0].numpy()
            for dtype in (torch.float32, torch.float64)
        )
    return np.abs(ours - single).max(), np.abs(single - double).max()


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("presets", nargs=-1)
def main(data: Path, presets: tuple[str, ...]) -> None:
    paths = sorted(data.glob("*/test.csv.gz"))
    test_sets = {path.parent.name: read_texts(path) for path in paths}
    # Texts of unlike lengths, one longer than ModernBERT's local attention reaches.
    texts = [test_sets[name][0] for name in ("banking77", "waimai_10k")]
    texts.append(test_sets["imdb"][0][:600])
    failed = False
    for preset in presets or PRESETS:
        shares = shares_equal(preset, test_sets)
        worst = min(shares, key=shares.__getitem__)
        gap, rounding = gaps(preset, load_encoder(preset), texts)
        print(
            f"{preset}: ids equal on at least {shares[worst]:.3%} ({worst}); states within "
            f"{gap:.1e}, where transformers is within {rounding:.1e} of its own float64",
            flush=True,
        )
        failed |= shares[worst] < LEAST_EQUAL or gap > MOST_GAP
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
