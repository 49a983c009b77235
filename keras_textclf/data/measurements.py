"""Telling classes from measurements and identifiers, which a classifier cannot learn."""

import re
from collections.abc import Mapping
from typing import Any

from keras_textclf.data.readers.source import show_all

_QUANTITY = re.compile(r"[-+]?[$€£¥]?\d[\d,]*(\.\d+)?(e[-+]?\d+)? ?[%a-z]{0,5}", re.IGNORECASE)
_FRACTION = re.compile(r"[^.,]*[.,]\d*[1-9]\D*")
_MOST_STEPS = 25  # A scale from 0 to 10 in halves is still a set of classes.
_MOST_CLASSES = 200  # A small sample of this many classes has most of them once.


def measurement_problem(counts: Mapping[Any, int]) -> str | None:
    """Why labels with these row counts are no classes, or None if they may be."""
    rows = sum(counts.values())
    if len(counts) <= _MOST_STEPS:
        return None
    spelled = list(map(str, counts))
    lone_share = sum(count == 1 for count in counts.values()) / rows
    found = f"{len(counts):,} different labels in {rows:,} rows, such as {show_all(spelled[:3])}"
    if _share(_QUANTITY, spelled) > 0.9:
        class_numbers = all(label.isdecimal() and int(label) < _MOST_CLASSES for label in spelled)
        if _share(_FRACTION, spelled) > 0.5 or (lone_share > 0.5 and not class_numbers):
            return (
                f"The labels look like measurements, not classes: {found}. Round or group them "
                "into a few classes, or take the labels from another column. If they are codes "
                "of classes, put a letter in front of each."
            )
    elif len(counts) > _MOST_CLASSES and lone_share > 0.8:
        return (
            f"The labels look like identifiers or free text, not classes: {found}. Take the "
            "labels from another column, or give each label several rows."
        )
    return None


def _share(pattern: re.Pattern[str], labels: list[str]) -> float:
    return sum(bool(pattern.fullmatch(label)) for label in labels) / len(labels)
