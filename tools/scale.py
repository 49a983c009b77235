"""Memory and time of streamed training and prediction at two sizes: `python -m tools.scale`."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

LABELS, WORDS_PER_ROW, _BLOCK = 10, 12, 50_000


def write_rows(path: Path, rows: int) -> None:
    """A file sorted by label, with Zipf-distributed words, so its vocabulary keeps growing."""
    random = np.random.default_rng(0)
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


def run(*arguments: object) -> tuple[float, float, str]:
    """A command's seconds, peak megabytes and progress output."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "keras_textclf", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        progress = child.stderr.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(progress)
    return time.perf_counter() - start, usage.ru_maxrss / 1024, progress


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[300_000, 3_000_000])
    print(
        "| Rows | File MB | train MB | Epoch s | train s | val_accuracy | predict MB | predict s |"
    )
    print("|---" * 8 + "|")
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as folder:
            data, model = Path(folder, "rows.csv"), Path(folder, "model.keras")
            write_rows(data, rows)
            seconds, peak, progress = run("train", data, "--out", model, "--epochs", 1)
            steps, pace = re.findall(r"(\d+)/\1 - \d+s - (\d+)ms/step", progress)[-1]
            accuracy = re.findall(r"val_accuracy: ([\d.]+)", progress)[-1]
            predicting, predict_peak, _ = run("predict", model, data)
            size, epoch = data.stat().st_size / 2**20, int(steps) * int(pace) / 1000
        cells = f"{size:.0f} | {peak:.0f} | {epoch:.1f} | {seconds:.0f} | {accuracy}"
        print(f"| {rows:,} | {cells} | {predict_peak:.0f} | {predicting:.0f} |", flush=True)


if __name__ == "__main__":
    main()
