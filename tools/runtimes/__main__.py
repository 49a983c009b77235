"""Times the exports beside a released version's and beside transformers, in Markdown tables."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import keras_textclf as ktc
from keras_textclf.models import model_names
from tools.runtimes.prepare import MINILM

ROOT = Path(__file__).parents[2]
TABLES = "tflite", "minilm", "predict"
BATCH = 32


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m tools.runtimes", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the folder that holds mr, thucnews and elmo_reference")
    add("released", type=Path, help="a checkout of the version to compare with")
    add("--only", nargs="+", choices=TABLES, default=TABLES)
    add("--files", type=Path, default=ROOT / "tools" / "results" / "runtimes", help="the exports")
    add("--again", action="store_true", help="write this version's exports anew")
    add("--cpu-time", action="store_true", help="count CPU time, on a machine that is not quiet")
    return parser.parse_args()


def python(package: Path, *arguments: object) -> str:
    """Run Python on the keras_textclf in this folder, and return its standard error."""
    command = [sys.executable, "-P", *map(str, arguments)]
    environment = {**os.environ, "PYTHONPATH": str(package.resolve()), "TEXTCLF_DEBUG": "1"}
    child = subprocess.run(command, env=environment, stderr=subprocess.PIPE, text=True)
    if child.returncode:
        raise SystemExit(child.stderr)
    return child.stderr


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.packages = {"released": options.released, "current": ROOT}
        self.test = ktc.read_dataset(options.data / "mr" / "test.csv.gz")

    def files(self, version: str, *names: str) -> list[Path]:
        """Exports that this version wrote, now or in an earlier run."""
        paths = [self.options.files / version / name for name in names]
        again = self.options.again and version == "current"
        if missing := [path for path in paths if again or not path.exists()]:
            script = Path(__file__).with_name("prepare.py")
            python(self.packages[version], script, self.options.data, *missing)
        return paths

    def seconds(self, jobs: list[Callable[[], Any]], rounds: int) -> np.ndarray:
        """Each job's median time. They take turns, so that all meet the same noise."""

        def now() -> float:
            if self.options.cpu_time:
                return time.process_time() + sum(os.times()[2:4])
            return time.perf_counter()

        times = np.empty((rounds, len(jobs)))
        for turn, column in np.ndindex(times.shape):
            start = now()
            jobs[column]()
            times[turn, column] = now() - start
        return np.median(times, axis=0)

    def tflite(self) -> None:
        from ai_edge_litert.interpreter import Interpreter

        texts = [np.frombuffer(text.encode(), np.uint8)[None] for text in self.test.texts[::7]]

        def job(path: Path) -> Callable[[], Any]:
            run = Interpreter(str(path)).get_signature_runner("serving_default")
            return lambda: [run(text=text) for text in texts]

        names = [f"{name}.tflite" for name in model_names()]
        header("One text of mr through TFLite", "Released, ms", "Now, ms", "Speed-up")
        for paths in zip(*(self.files(version, *names) for version in self.packages), strict=True):
            old, new = self.seconds(list(map(job, paths)), 5) * 1000 / len(texts)
            row(paths[0].stem, f"{old:.3f}", f"{new:.3f}", f"{old / new:.2f}x")

    def minilm(self) -> None:
        (path,) = self.files("current", "minilm.onnx")
        ours, theirs = ktc.load_export(path), transformers_logits(path.with_suffix(".npz"))
        texts, few = self.test.texts[::2], self.test.texts[::8]

        def in_batches(predict: Callable[..., Any], texts: list[str], size: int) -> np.ndarray:
            starts = range(0, len(texts), size)
            return np.concatenate([predict(texts[start : start + size]) for start in starts])

        sides = theirs, ours.predict
        answers = [in_batches(side, self.test.texts, BATCH).argmax(axis=1) for side in sides]
        header("MiniLM on mr, ms for each text", "transformers", "int8 ONNX", "Speed-up")
        for title, chosen, size in [
            (f"Batches of {BATCH}, in the file's order", texts, BATCH),
            (f"Batches of {BATCH}, sorted by length", sorted(texts, key=len), BATCH),
            ("One text", few, 1),
        ]:
            jobs: Any = [partial(in_batches, side, chosen, size) for side in sides]
            old, new = self.seconds(jobs, 3) * 1000 / len(chosen)
            row(title, f"{old:.2f}", f"{new:.2f}", f"{old / new:.2f}x")
        truth = [ours.label_names.index(label) for label in self.test.labels]
        old, new = (100 * np.mean(found == truth) for found in answers)
        row("Accuracy, %", f"{old:.2f}", f"{new:.2f}", "")
        row("Same label, %", "", f"{100 * np.mean(answers[0] == answers[1]):.2f}", "")

    def predict(self) -> None:
        sides = {"released": "thucnews.tflite", "current": "thucnews.onnx"}
        data = self.options.data / "thucnews" / "train.csv.gz"
        with tempfile.TemporaryDirectory() as folder:

            def job(version: str, *flags: str) -> Callable[[], str]:
                command = "predict", models[version], data, "--out", Path(folder, "out.csv")
                package = self.packages[version]
                return partial(python, package, *flags, "-m", "keras_textclf", *command)

            models = {version: self.files(version, name)[0] for version, name in sides.items()}
            imports = job("current", "-X", "importtime")().split()
            old, new = self.seconds([job(version) for version in sides], 3)
        header("`textclf predict`, fastText", "Released TFLite, s", "ONNX, s", "Speed-up")
        row("thucnews's training file", f"{old:.2f}", f"{new:.2f}", f"{old / new:.2f}x")
        row("Imports TensorFlow", "", "yes" if "tensorflow" in imports else "no", "")


def transformers_logits(head_file: Path) -> Callable[[list[str]], np.ndarray]:
    """MiniLM and its tokenizer as transformers runs them, under the exported model's head."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, encoder = AutoTokenizer.from_pretrained(MINILM), AutoModel.from_pretrained(MINILM)
    head = dict(np.load(head_file))

    @torch.inference_mode()
    def logits(texts: list[str]) -> np.ndarray:
        inputs = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        mask = inputs["attention_mask"][..., None]
        vectors = (encoder(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1)
        return vectors.numpy() @ head["kernel"] + head["bias"]

    return logits


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    benchmark = Benchmark(parse())
    for table in benchmark.options.only:
        getattr(benchmark, table)()
