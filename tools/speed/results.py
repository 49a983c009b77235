"""The file of results. A case that is run again replaces its earlier rows."""

import json
import platform
from dataclasses import asdict, dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from tools.speed.settings import THREADS

_PACKAGES = "keras tensorflow jax torch transformers fasttext-community scikit-learn"


class Case(NamedTuple):
    group: str
    model: str
    set: str


@dataclass
class Measure:
    """One side's times for a unit of work. Without times, `note` says why."""

    seconds: list[float] = field(default_factory=list)
    peak_mb: float = 0
    accuracy: float | None = None
    note: str = ""

    @property
    def median(self) -> float:
        return median(self.seconds)


@dataclass
class Row:
    work: str
    #: The first is ours, and the others are compared with it.
    sides: dict[str, Measure]
    #: How much each timed stretch held.
    sample: str = ""
    #: Whether the group's target applies.
    judged: bool = True


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path
        saved = json.loads(path.read_text()) if path.exists() else {"runs": [], "cases": []}
        #: The hardware, versions and options of the runs that the file holds.
        self.runs: list[str] = saved["runs"]
        self.cases = {Case(*case): [_row(**row) for row in rows] for case, rows in saved["cases"]}

    def add(self, case: Case, rows: list[Row], run: str) -> None:
        self.cases[case] = rows
        self.runs = list(dict.fromkeys([*self.runs, run]))
        cases = [(case, [asdict(row) for row in rows]) for case, rows in self.cases.items()]
        draft = self.path.with_suffix(".partial")
        draft.write_text(json.dumps({"runs": self.runs, "cases": cases}, indent=1))
        draft.replace(self.path)


def _row(sides: dict[str, dict], **fields: str) -> Row:
    return Row(sides={name: Measure(**measure) for name, measure in sides.items()}, **fields)


def describe_machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    memory = psutil.virtual_memory().total / 2**30
    versions = ", ".join(f"{name} {_version(name)}" for name in _PACKAGES.split())
    return f"{next(names, platform.machine())}, {THREADS} threads, {memory:.0f} GiB; {versions}"


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "absent"
