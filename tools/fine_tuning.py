"""The default `build_bert(...).fit()` of this tree and of a release, side by side, as Markdown.

`python -m tools.fine_tuning DATA RELEASED`, where `RELEASED` is a checkout of commit 560250f.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np

SETS = ("banking77", "sst2", "tweeteval_emotion")
#: Imports and downloads are over before the clock starts.
_RUN = """
import sys, time
import keras_textclf as ktc

train, test = (ktc.read_dataset(f"{sys.argv[1]}/{part}.csv.gz") for part in ("train", "test"))
ktc.build_bert(["a", "b"], ["a", "b"])
start = time.perf_counter()
model = ktc.build_bert(train.texts, train.labels)
model.fit(verbose=2)
print(time.perf_counter() - start, 100 * model.assess(test.texts, test.labels).accuracy)
"""


def run(tree: Path, folder: Path) -> list[float]:
    """Seconds and test accuracy, in a new process that imports the package from `tree`."""
    command = [sys.executable, "-c", _RUN, str(folder.resolve())]
    *log, figures = subprocess.check_output(command, cwd=tree, text=True).splitlines()
    print(*log, sep="\n", file=sys.stderr)
    return list(map(float, figures.split()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of NAME/{train,test}.csv.gz")
    parser.add_argument("released", type=Path)
    arguments = parser.parse_args()
    trees = arguments.released, Path(__file__).parents[1]
    found = np.array([[run(tree, arguments.data / name) for tree in trees] for name in SETS])
    print("| Set | Released, s | Now, s | Share of the time | Released, % | Now, % |")
    print("|---" * 6 + "|")
    for name, (old, new) in zip([*SETS, "Mean"], [*found, found.mean(axis=0)], strict=True):
        times = f"{old[0]:.0f} | {new[0]:.0f} | {new[0] / old[0]:.2f}"
        print(f"| {name} | {times} | {old[1]:.1f} | {new[1]:.1f} |")


if __name__ == "__main__":
    main()
