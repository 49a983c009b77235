"""The kinds of label, one module each. A head is plain arithmetic, so an export has one too."""

import pkgutil
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Any

from keras_textclf.data.labels import Label, find_labels
from keras_textclf.heads.base import Head
from keras_textclf.heads.multi_label import MultiLabel
from keras_textclf.heads.single_label import SingleLabel

__all__ = ["Head", "MultiLabel", "SingleLabel", "head_for", "head_of_kind"]

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def head_for(chunks: Iterable[Sequence[Any]]) -> Head:
    """The head that suits some runs of the user's labels."""
    names, several = find_labels(chunks)
    return MultiLabel(names) if several else SingleLabel(names)


def head_of_kind(kind: str, names: Sequence[Label]) -> Head:
    """The head that a file names."""
    return Head.kinds[kind](names)
