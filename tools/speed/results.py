"""The file of finished runs, one JSON object a line. Of two for the same run, the later counts."""

import json
import platform
import subprocess
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

import psutil

from tools.speed.running import Measure
from tools.speed.settings import THREADS

_PACKAGES = "keras tensorflow jax torch onnxruntime transformers fasttext-community scikit-learn"
#: For each side of a case, a measure for each seed.
Found = dict[str, list[Measure]]


class Case(NamedTuple):
    group: str
    model: str
    set: str


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path
        lines = path.read_text().splitlines() if path.exists() else []
        self.runs: dict[tuple, Measure] = {
            tuple(line["run"]): line["measure"] for line in map(json.loads, lines)
        }

    def add(self, key: tuple, measure: Measure) -> None:
        self.runs[key] = measure
        with self.path.open("a") as file:
            print(json.dumps({"run": key, "measure": measure}), file=file)


def describe_setting() -> str:
    """The machine, the commit and the packages' versions."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    memory = psutil.virtual_memory().total / 2**30
    git = ["git", "-C", str(Path(__file__).parent), "rev-parse", "--short", "HEAD"]
    commit = subprocess.run(git, capture_output=True, text=True).stdout.strip()
    versions = ", ".join(f"{name} {_version(name)}" for name in _PACKAGES.split())
    machine = f"{next(names, platform.machine())}, {THREADS} threads, {memory:.0f} GiB"
    return f"{machine}; commit {commit or 'unknown'}; {versions}."


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "absent"
