"""Memory and time of streamed training and prediction at two sizes: `python -m tools.scale`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

LABELS, WORDS_PER_ROW, _BLOCK, _TEST_ROWS = 10, 12, 50_000, 100_000


def write_rows(path: Path, rows: int, seed: int) -> None:
    """A file sorted by label, with Zipf-distributed words, so its vocabulary keeps growing."""
    random = np.random.default_rng(seed)
    with path.open("w") as file:
        file.write("text,label\n")
        for start in range(0, rows, _BLOCK):
            labels = np.arange(start, min(start + _BLOCK, rows)) * LABELS // rows
            words = random.zipf(1.2, (len(labels), WORDS_PER_ROW)) % 10**9
            words[:, :3] = (words[:, :3] + 50) * LABELS + labels[:, None]
            file.writelines(
                f"w{' w'.join(map(str, row))},topic{label}\n"
                for row, label in zip(words.tolist(), labels.tolist(), strict=True)
            )


def run(*arguments: object) -> tuple[float, float, dict[str, float]]:
    """A command's seconds, its peak megabytes, and when it printed each line of progress."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "keras_textclf", *map(str, arguments)]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as child:
        progress = {line: time.perf_counter() for line in child.stderr}
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit("".join(progress))
    return time.perf_counter() - start, usage.ru_maxrss / 1024, progress


def accuracy(model: Path, folder: str) -> float:
    """On fresh rows. The 5,000 that training holds out leave it uncertain by 0.3 points."""
    write_rows(test := Path(folder, "test.csv"), _TEST_ROWS, seed=1)
    command = [sys.executable, "-m", "keras_textclf", "evaluate", model, test, "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["accuracy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[300_000, 3_000_000])
    print("| Rows | File MB | train MB | Epoch s | train s | Accuracy | predict MB | predict s |")
    print("|---" * 8 + "|")
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as folder:
            data, model = Path(folder, "rows.csv"), Path(folder, "model.keras")
            write_rows(data, rows, seed=0)
            seconds, peak, progress = run("train", data, "--out", model, "--epochs", 1)
            began, ended = (
                next(when for line, when in progress.items() if line.startswith(words))
                for words in ("Training on", "Epoch 1")
            )
            predicting, predict_peak, _ = run("predict", model, data)
            size, right = data.stat().st_size / 2**20, accuracy(model, folder)
        cells = f"{size:.0f} | {peak:.0f} | {ended - began:.1f} | {seconds:.0f} | {right:.4f}"
        print(f"| {rows:,} | {cells} | {predict_peak:.0f} | {predicting:.0f} |", flush=True)


if __name__ == "__main__":
    main()
