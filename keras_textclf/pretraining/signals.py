"""Letting a piece of work end cleanly before Ctrl-C or SIGTERM takes effect."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Signals are put in the list, for the block to notice, and reach their handlers after it."""
    received: list[int] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
        # A handler that was installed outside Python could not be put back.
        if on_main_thread and signal.getsignal(number) is not None
    }
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    for pending in dict.fromkeys(received):
        signal.raise_signal(pending)
