"""Several data sets as one."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from keras_textclf.data.dataset import Dataset
from keras_textclf.data.labels import Label
from keras_textclf.data.readers.names import fold


class Joined(Dataset):
    """The rows of each in turn. It is described by the first one's columns."""

    def __init__(self, parts: Sequence[Dataset]) -> None:
        first, self._parts = parts[0], parts
        self.name = " + ".join(part.name for part in parts)
        self.text_columns, self.text_joiner = first.text_columns, first.text_joiner
        self.label_columns = first.label_columns
        self.stream = any(part.stream for part in parts)
        self.multi_label = any(part.multi_label for part in parts)
        self.notes = [f"{part.name}: {note}" for part in parts for note in part.notes]
        self._length = sum(map(len, parts))
        # A CSV file holds the label 3 as "3", and case may differ. The first spelling wins.
        self._spellings: dict[str, Label] = {}
        counts: Counter[Label] = Counter()
        for part in parts:
            for label, count in part.label_counts.items():
                counts[self._spellings.setdefault(fold(str(label)), label)] += count
        self.label_counts = dict(counts.most_common())
        rows = [] if self.stream else list(self._reread())
        self._texts, self._labels = [text for text, _ in rows], [label for _, label in rows]

    def _reread(self) -> Iterator[tuple[str, Any]]:
        for text, given in itertools.chain(*self._parts):
            listed = given if isinstance(given, list) else [given]
            labels = [self._spellings[fold(str(label))] for label in listed]
            yield text, labels if self.multi_label else labels[0]
