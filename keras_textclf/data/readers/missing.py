"""Words that programs write for a missing label, and when such a word is a class of its own."""

import re
from collections.abc import Mapping
from statistics import median

from keras_textclf.data.readers.table import FLAGS, NUMBER

NO_VALUE = re.compile(r"(?i:nan|null|<na>|#n/a|#(ref|value|null|num|div/0)!|#name\?)|\\N|NaT")
MAYBE_NO_VALUE = re.compile(rf"{NO_VALUE.pattern}|NA|N/A|n/a|None")


def missing_labels(counts: Mapping[str, int]) -> list[str]:
    """Those of these spellings that stand for no label."""
    suspects = [label for label in counts if MAYBE_NO_VALUE.fullmatch(label)]
    others = {label: count for label, count in counts.items() if label not in suspects}
    return [label for label in suspects if not _is_class(label, counts[label], others)]


def _is_class(label: str, count: int, others: Mapping[str, int]) -> bool:
    """Whether it is about as common as the other labels, and spelled as they are."""
    if all(NUMBER.fullmatch(other) or other in FLAGS for other in others):
        return False
    if count < median(others.values()) / 2:
        return False
    if not NO_VALUE.fullmatch(label):
        return True
    if label == "nan":  # Among language codes it is Min Nan Chinese.
        return len(others) > 3 and all(len(other) <= 3 for other in others)
    same_case = all(_case(other) == _case(label) for other in others)
    return label.lower() == "null" and same_case and count > 2


def _case(label: str) -> tuple[bool, bool]:
    return label.isupper(), label.islower()
