"""Each side runs in a process of its own, and is told what to do one call at a time."""

import multiprocessing
import os
import pkgutil
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from tools.speed.data import Data
from tools.speed.settings import CPP, OURS, STOCK, SVM, TORCH

_SIDES = {
    OURS: "ours:Ours",
    TORCH: "tuned_torch:TunedTorch",
    STOCK: "stock_keras:StockKeras",
    CPP: "linear:CppFastText",
    SVM: "linear:Svm",
}
_SAMPLING = 0.02


class SideError(Exception):
    """A side failed; the message is one line, and the traceback is in the log."""


class Reply(NamedTuple):
    value: Any
    seconds: float
    peak_mb: float


def peak_mb(pid: int, finished: Callable[[float], bool]) -> float:
    """The most resident memory of a process until `finished`, which waits as long as it is told."""
    peak = 0
    with suppress(psutil.NoSuchProcess):
        process, done = psutil.Process(pid), False
        while not done:
            done = finished(_SAMPLING)
            peak = max(peak, process.memory_info().rss)
    return peak / 2**20


class Worker:
    def __init__(self, side: str, backend: str, data: Data, scratch: Path, log: Path) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        arguments = theirs, side, backend, data, scratch, log
        self.process = context.Process(target=_serve, args=arguments)
        self.process.start()
        theirs.close()
        #: The architecture that the side has built.
        self.model: str | None = None

    def call(self, method: str, *arguments: Any) -> Reply:
        try:
            self._pipe.send((method, arguments))
            peak = peak_mb(self.process.pid, self._pipe.poll)
            value, seconds = self._pipe.recv()
        except (EOFError, OSError):
            self.close()
            raise SideError(f"the process died in {method}") from None
        if isinstance(value, SideError):
            raise value
        return Reply(value, seconds, peak)

    def close(self) -> None:
        self._pipe.close()
        self.process.join(10)
        self.process.kill()
        self.process.join()


def _serve(pipe: Connection, name: str, backend: str, data: Data, scratch: Path, log: Path) -> None:
    os.environ["KERAS_BACKEND"] = backend
    with log.open("a") as file:
        for stream in 1, 2:
            os.dup2(file.fileno(), stream)
    side = pkgutil.resolve_name(f"tools.speed.sides.{_SIDES[name]}")(data, scratch)
    while True:
        try:
            method, arguments = pipe.recv()
        except EOFError:
            return
        start = time.perf_counter()
        try:
            value = getattr(side, method)(*arguments)
        except Exception as error:
            traceback.print_exc()
            value = SideError(f"{type(error).__name__}: {' '.join(str(error).split())[:160]}")
        pipe.send((value, time.perf_counter() - start))
