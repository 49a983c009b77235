"""The user's labels, and their columns in a model's output."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from keras_textclf.data.limits import MAX_LABELS
from keras_textclf.errors import InputError

Label = str | int | bool
_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


def plain_label(value: Any, row: int | None = None) -> Label:
    """`value` as a built-in string, integer or boolean."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, str | int):
        return value
    where = "labels" if row is None else f"labels[{row}]"
    raise InputError(f"{where} is {value!r}; a label is a string, an integer or a boolean.")


def as_matrix(labels: Any) -> np.ndarray | None:
    """`labels` as floats if they are a one-hot, multi-hot or probability matrix, else None."""
    if not len(labels) or not isinstance(labels[0], list | tuple | np.ndarray):
        return None
    try:
        matrix = np.asarray(labels)
    except ValueError:  # Rows of different lengths: lists of labels.
        return None
    if matrix.ndim != 2 or matrix.shape[1] < 2 or matrix.dtype.kind not in "biuf":
        return None
    return matrix.astype(np.float32) if matrix.min() >= 0 and matrix.max() <= 1 else None


def per_row(labels: Sequence[Any]) -> tuple[list[Any], bool]:
    """Checked labels, and whether each row holds a list of them."""
    if isinstance(labels, np.ndarray):
        labels = (labels[:, 0] if labels.shape[1:] == (1,) else labels).tolist()
    if set(map(type, labels)) <= {str, int, bool}:
        return list(labels), False
    if not any(isinstance(value, _COLLECTIONS) for value in labels):
        return [plain_label(value, row) for row, value in enumerate(labels)], False
    rows = [value if isinstance(value, _COLLECTIONS) else [value] for value in labels]
    return [[plain_label(value, row) for value in values] for row, values in enumerate(rows)], True


def find_labels(chunks: Iterable[Sequence[Any]]) -> tuple[list[Label], bool]:
    """The sorted labels of some runs of rows, and whether a row may have several.

    A matrix's labels are its column numbers.
    """
    seen: set[Label] = set()
    several = False
    for labels in chunks:
        if (matrix := as_matrix(labels)) is not None:
            seen.update(range(matrix.shape[1]))
            several |= not np.allclose(matrix.sum(axis=1), 1, atol=1e-3)
            continue
        rows, lists = per_row(labels)
        seen.update((label for row in rows for label in row) if lists else rows)
        several |= lists
        if len(seen) > MAX_LABELS:
            raise InputError(f"labels holds over {MAX_LABELS:,} different values: the limit.")
    names = sorted(seen, key=lambda name: (isinstance(name, str), name))
    if len(names) < 2:
        raise InputError(f"labels holds only {names}; a classifier needs at least two labels.")
    if len(set(map(str, names))) < len(names):
        twin = next(name for name in names if not isinstance(name, str) and str(name) in seen)
        raise InputError(f"labels holds both {twin!r} and {str(twin)!r}; use one of the two.")
    return names, several


@dataclass(frozen=True)
class LabelSet:
    """Labels, in the order of a model's output."""

    names: Sequence[Label]

    @cached_property
    def _columns(self) -> dict[Label, int]:
        # A file holds the label 3 as "3", so either spelling finds the column.
        spelled: dict[Label, int] = {str(name): column for column, name in enumerate(self.names)}
        return {**spelled, **{name: column for column, name in enumerate(self.names)}}

    def find(self, label: Label) -> int:
        """The label's column, or -1."""
        return self._columns.get(label, self._columns.get(str(label), -1))

    def column(self, label: Any, argument: str) -> int:
        if (column := self.find(plain_label(label))) < 0:
            raise InputError(f"{argument} is {label!r}, which is not one of the model's labels.")
        return column

    def unseen(self, labels: Sequence[Any]) -> list[list[Label]]:
        """For each row, its labels that have no column."""
        if as_matrix(labels) is not None:
            return [[] for _ in labels]
        rows, lists = per_row(labels)
        return [[x for x in (row if lists else [row]) if self.find(x) < 0] for row in rows]
