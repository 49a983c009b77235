"""One side's run of one case, in a new process, with its clock and its peak memory."""

import gc
import multiprocessing
import os
import pkgutil
import resource
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil

from keras_textclf.allocator import keep_freed_memory
from keras_textclf.collector import collector_paused
from tools.speed.data import Rows, read_rows
from tools.speed.settings import BERT_ROWS

#: What a run found. One that failed has only "error".
Measure = dict[str, Any]
_TEST_ROWS = 5000


@dataclass
class Run:
    model: str
    side: str
    #: The set's folder, and how many of its rows to use.
    folder: Path
    rows: int | None
    seed: int
    backend: str = "tensorflow"
    #: Settings that an earlier run found to be the quickest.
    choice: dict[str, Any] = field(default_factory=dict)
    scratch: Path = field(init=False)

    @cached_property
    def train(self) -> Rows:
        most = min(self.rows or BERT_ROWS, BERT_ROWS) if self.model == "bert" else self.rows
        return read_rows(self.folder / "train.csv.gz", most, self.seed)

    @cached_property
    def test(self) -> Rows:
        return read_rows(self.folder / "test.csv.gz", self.rows or _TEST_ROWS)


def megabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


class Meter:
    """The seconds, and the peak memory above what was in use, since it was made."""

    def __init__(self) -> None:
        gc.collect()
        self._resident = psutil.Process().memory_info().rss / 2**20
        self._start = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    def read(self) -> Measure:
        peak = megabytes(resource.getrusage(resource.RUSAGE_SELF))
        return {"seconds": self.seconds, "mb": max(peak - self._resident, 0)}

    @contextmanager
    def paused(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._start += time.perf_counter() - start


def seconds_of(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def in_new_process(function: str, run: Run, imports: Sequence[str], log: Path) -> Measure:
    """Call `function(run)`, given as "module:name", once the modules in `imports` are loaded."""
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_call, function, run, imports, log).result()
    except Exception as error:
        return {"error": f"{type(error).__name__}: {' '.join(str(error).split())[:120]}"}


def _call(function: str, run: Run, imports: Sequence[str], log: Path) -> Measure:
    os.environ["KERAS_BACKEND"] = run.backend
    with log.open("a") as file:
        for stream in 1, 2:
            os.dup2(file.fileno(), stream)
    keep_freed_memory()
    with collector_paused():  # It only shortens the benchmark.
        for module in imports:
            import_module(module)
        gc.freeze()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            run.scratch = Path(scratch)
            return pkgutil.resolve_name(f"tools.speed.{function}")(run)
    except Exception:
        traceback.print_exc()
        raise
