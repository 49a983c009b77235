"""Using every core for work that NumPy or a backend does outside Python's lock."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
#: More threads than this would mostly wait for Python's lock.
_MOST_THREADS = 4


def core_count() -> int:
    """The cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


def thread_count() -> int:
    return min(core_count(), _MOST_THREADS)


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on several threads. It reads only a few items ahead, so `items` may be a stream."""
    rest, threads = iter(items), thread_count()
    first = list(itertools.islice(rest, threads + 1))
    if threads == 1 or len(first) < 2:
        yield from map(function, itertools.chain(first, rest))
        return
    with ThreadPoolExecutor(threads) as pool:
        pending = deque(pool.submit(function, item) for item in first)
        while pending:
            result = pending.popleft().result()
            pending.extend(pool.submit(function, item) for item in itertools.islice(rest, 1))
            yield result
