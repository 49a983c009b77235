"""Sparing Python's garbage collector work that would find nothing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_OBJECTS = 100_000


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many objects that last, such as importing a backend or parsing a
    document. Searching them for garbage, again and again, would be a quarter of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if gc.get_count()[0] > _MANY_OBJECTS and not gc.get_freeze_count():
            gc.freeze()  # These two make them the oldest generation, which is seldom searched.
            gc.unfreeze()
        if was_on:
            gc.enable()
