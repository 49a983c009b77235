"""A labelled set, and the peers' tokenizer. The peers' scripts import this, so it stays light."""

import csv
import gzip
import random
from pathlib import Path
from typing import NamedTuple

_PUNCTUATION = ".,!?'\"()/:;-<>"


class Rows(NamedTuple):
    texts: list[str]
    labels: list[str]


def read_rows(path: Path, most: int | None = None, seed: int = 0) -> Rows:
    """Shuffled, so that the first rows are a random sample."""
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    random.Random(seed).shuffle(rows)
    return Rows(*map(list, zip(*rows[:most], strict=True)))


def is_chinese(texts: list[str]) -> bool:
    sample = "".join(texts[:100])
    return 3 * sum("\u4e00" <= character <= "\u9fff" for character in sample) > len(sample)


def spaced(texts: list[str], chinese: bool) -> list[str]:
    """In lower case, with spaces around punctuation or, in Chinese, around each character.

    This is what fastText's tutorial does with `sed`, and several times as quick as a regex.
    """
    joined = "\0".join(texts).lower().replace("\n", " ")
    if chinese:
        return " ".join(joined).split("\0")
    for mark in _PUNCTUATION:
        joined = joined.replace(mark, f" {mark} ")
    return joined.split("\0")
