"""Draws docs/sizes.png from the finished runs of `python -m tools.accuracy DATA sizes`."""

import statistics
from pathlib import Path

import matplotlib.pyplot as plt

from tools.accuracy import TABLES, mean_of

NAMES = {
    "auto_1MB": "max_size=1MB",
    "auto_8MB": "max_size=8MB",
    "bert": "The whole MiniLM, float",
    "svm": "TF-IDF + SVM, pickled",
}


def point(run: str) -> tuple[float, float]:
    """The means over the table's sets, in megabytes and percent."""
    size, accuracy = (
        statistics.mean(mean_of(run, name, figure) for name in TABLES["sizes"].sets)
        for figure in ("bytes", "accuracy")
    )
    return size / 1e6, 100 * accuracy


def main() -> None:
    points = {run: point(run) for run in NAMES}
    figure, axes = plt.subplots(figsize=(6.4, 3.4), layout="constrained")
    axes.plot(*zip(*(points[run] for run in NAMES if run != "svm"), strict=True), "o-")
    axes.plot(*points["svm"], "s", color="grey")
    for run, (size, accuracy) in points.items():
        label = f"{NAMES[run]}\n{accuracy:.1f}%"
        axes.annotate(label, (size, accuracy), (0, 8), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="File size, MB", ylabel="Mean test accuracy, %")
    axes.margins(0.2, 0.25)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(Path(__file__).parents[1] / "docs" / "sizes.png", dpi=110)


if __name__ == "__main__":
    main()
