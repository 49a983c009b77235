"""The sides' workers for one set, and timing them in alternation."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from tools.speed.data import Data
from tools.speed.results import Measure
from tools.speed.workers import Reply, SideError, Worker

REPEATS = 3

Workers = Mapping[str, Worker]


@dataclass
class Bench:
    data: Data
    scale: float
    scratch: Path
    log: Path
    _workers: dict[tuple[str, str], Worker] = field(default_factory=dict)

    def workers(self, sides: Iterable[str], backend: str = "tensorflow") -> Workers:
        """A worker for each side, which is started on first use and after a crash."""
        found = {}
        for side in sides:
            key = side, backend
            if key not in self._workers or not self._workers[key].process.is_alive():
                self._workers[key] = Worker(side, backend, self.data, self.scratch, self.log)
            found[side] = self._workers[key]
        return found

    def built(self, model: str, sides: Iterable[str], backend: str = "tensorflow") -> Workers:
        """Workers that hold `model`: the one from an earlier case, if there was one."""
        workers = self.workers(sides, backend)
        for worker in workers.values():
            if worker.model != model:
                worker.model = None
                worker.call("release")
                worker.call("build", model)
                worker.model = model
        return workers

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def size(
        self, workers: Workers, method: str, probe: Any, units: int, seconds: float, least: int
    ) -> int:
        """Warm up on `probe`, which holds `units`; then, how many fill the slowest's `seconds`."""
        slowest = 0.0
        for worker in workers.values():
            worker.call(method, probe)
            slowest = max(slowest, _seconds(worker.call(method, probe)) / units)
        return max(round(seconds * self.scale / slowest), least)

    def compare(
        self, workers: Workers, method: str, *arguments: Any, **options: Any
    ) -> dict[str, Measure]:
        calls = {side: partial(worker.call, method, *arguments) for side, worker in workers.items()}
        return self.alternate(calls, **options)

    def alternate(
        self,
        calls: Mapping[str, Callable[[], Reply]],
        units: int = 1,
        repeats: int = REPEATS,
        longest: float = math.inf,
    ) -> dict[str, Measure]:
        """Seconds for each of the `units` that a call works through. One call runs at a time,
        and one that takes more than `longest` seconds is not repeated."""
        measures = {side: Measure() for side in calls}
        pending = dict(calls)
        for _ in range(repeats):
            for side, call in list(pending.items()):
                try:
                    reply = call()
                except SideError as error:
                    measures[side] = Measure(note=f"failed: {error}")
                    del pending[side]
                    continue
                measures[side].seconds.append(_seconds(reply) / units)
                measures[side].peak_mb = max(measures[side].peak_mb, reply.peak_mb)
                if reply.seconds > longest:
                    del pending[side]
        return measures


def _seconds(reply: Reply) -> float:
    """A method that leaves its preparation out of the time returns the seconds itself."""
    return reply.value if isinstance(reply.value, float) else reply.seconds
