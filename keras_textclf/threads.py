"""Using every core for work that NumPy or a backend does outside Python's lock."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from keras_textclf.errors import ForkError

#: More threads than this would mostly wait for Python's lock.
_MOST_THREADS = 4
#: The process in which a framework has started its threads, once one has.
_owner: list[int] = []


def claim_runtime() -> None:
    """Call before work on a framework's threads. A fork loses them, and the work would hang."""
    if not _owner:
        _owner.append(os.getpid())
    elif _owner[0] != os.getpid():
        raise ForkError(
            "This process was forked from one that had already used a model, and would hang. "
            'Start workers with multiprocessing.get_context("spawn"), load the model only after '
            "the fork, or use a .tflite file."
        )


def core_count() -> int:
    """The cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


def thread_count() -> int:
    return min(core_count(), _MOST_THREADS)


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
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


def read_ahead[Item](items: Iterator[Item]) -> Generator[Item]:
    """The items, none of which may be None. Another thread makes each while the last is in use."""
    if thread_count() == 1:
        yield from items
        return
    with ThreadPoolExecutor(1) as pool:
        pending = deque(pool.submit(next, items, None) for _ in range(2))
        while (item := pending.popleft().result()) is not None:
            pending.append(pool.submit(next, items, None))
            yield item
