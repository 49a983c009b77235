"""How far mean confidence is above test accuracy after training on few rows, as Markdown.

`python -m tools.confidence DATA [MODEL ...]`
"""

import argparse
import warnings
from pathlib import Path

import numpy as np

import keras_textclf as ktc
from keras_textclf.models import get_builder

SETS, SIZES, SAMPLES = ("mr", "ag_news", "waimai_10k"), (50, 200, 1000), 10


def overconfidence(name: str, train: ktc.Dataset, test: ktc.Dataset, size: int, seed: int) -> float:
    rows = np.random.default_rng(seed).choice(len(train), size, replace=False)
    texts, labels = [train.texts[row] for row in rows], [train.labels[row] for row in rows]
    model = get_builder(name)(texts, labels, seed=seed)
    model.fit(verbose=0)
    result = model.assess(test.texts, test.labels)
    return 100 * float(result.confidence.mean() - result.accuracy)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of NAME/{train,test}.csv.gz")
    parser.add_argument("models", nargs="*", default=["fasttext", "textcnn"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ktc.UselessModelWarning)
    print(f"Points: the mean (and the worst) of {SAMPLES} samples.\n")
    print("| Model | Set |", *(f"{size:,} rows |" for size in SIZES))
    print("|---" * (2 + len(SIZES)) + "|")
    for name in arguments.models:
        for folder in (arguments.data / set_name for set_name in SETS):
            train, test = (ktc.read_dataset(folder / f"{x}.csv.gz") for x in ("train", "test"))
            cells = []
            for size in SIZES:
                gaps = [overconfidence(name, train, test, size, seed) for seed in range(SAMPLES)]
                cells.append(f"{np.mean(gaps):+.1f} ({max(gaps):+.1f}) |")
            print(f"| {name} | {folder.name} |", *cells, flush=True)


if __name__ == "__main__":
    main()
