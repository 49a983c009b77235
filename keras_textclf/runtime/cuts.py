"""Telling the user how many texts were longer than a model reads."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from keras_textclf.errors import CutWarning

_counts: ContextVar[list[int]] = ContextVar("counts")


def report_cuts(cut: int, texts: int, max_length: int) -> None:
    """For a `predict` to call, which has cut this many of its texts."""
    if (counts := _counts.get(None)) is not None:
        counts.append(cut)
    elif cut:
        message = f"{cut:,} of {texts:,} texts were cut at max_length={max_length}."
        warnings.warn(message, CutWarning, stacklevel=4)


@contextmanager
def collected_cuts() -> Iterator[list[int]]:
    """Inside this, each `predict` that knows its count adds it to the list, and does not warn."""
    counts: list[int] = []
    token = _counts.set(counts)
    try:
        yield counts
    finally:
        _counts.reset(token)
