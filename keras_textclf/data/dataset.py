"""Labelled texts from a file or a table, held in memory or streamed from disk."""

import warnings
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import compress, islice
from typing import Any, Unpack

from keras_textclf.data.labels import Label
from keras_textclf.data.readers.options import DatasetOptions, check_options
from keras_textclf.data.readers.pairs import Pairs
from keras_textclf.data.readers.records import Record, Records, read_records
from keras_textclf.data.readers.source import NeedsOption, Source
from keras_textclf.data.readers.texts import text_joiner
from keras_textclf.errors import InputError

__all__ = ["DataWarning", "Dataset", "Record", "Records", "read_dataset", "read_records"]

_TRIAL_ROWS = 20_000


class DataWarning(UserWarning):
    """A file was read, but not quite as it stands. The same text is in `Dataset.notes`."""


class Dataset:
    """The rows of a file. Iterating gives (text, label), as many times as wanted."""

    def __init__(self, path: Any, options: DatasetOptions, *, stream: bool = False) -> None:
        source = Source(path, options)
        is_pipe = not source.in_memory and (source.is_stdin or source.path.is_fifo())
        if stream and is_pipe:
            raise InputError(f"{path}: a pipe can be read only once, so it cannot be streamed.")
        self.name, self.stream = source.name, stream
        self.text_joiner = text_joiner(source)
        self._options = options
        self._data = None  # what a streamed dataset reads again
        if stream:
            self._data = path if source.in_memory else source.path.absolute()
        try:
            self._read(Pairs(path, options))
        except NeedsOption as error:
            if is_pipe:
                raise
            raise InputError(" ".join([str(error), *_further(path, options, error)])) from None

    def _read(self, pairs: Pairs) -> None:
        self.text_columns, self.label_columns = pairs.text_columns, pairs.label_columns
        texts, spelled = [], []
        if self.stream:
            rows = sum(1 for _ in pairs)
        else:
            for text, spelling in pairs:
                texts.append(text)
                spelled.append(spelling)
            rows = len(texts)
        spellings = set(pairs.counts)
        self._label_of = pairs.settle()
        self._no_label = spellings - self._label_of.keys()
        self._length = rows - pairs.unlabelled
        self.multi_label = pairs.multi_label
        self.notes = pairs.source.notes
        if self._no_label:
            kept = [spelling not in self._no_label for spelling in spelled]
            texts, spelled = list(compress(texts, kept)), list(compress(spelled, kept))
        self._texts = texts
        label: Any = self._label if self.multi_label else self._label_of.__getitem__
        self._labels = list(map(label, spelled))

        counts: Counter[Label] = Counter()
        for spelling, count in pairs.counts.items():
            counts[self._label_of[spelling]] += count
        self.label_counts = dict(counts.most_common())

    def _label(self, spelled: str | tuple[str, ...]) -> Any:
        if isinstance(spelled, tuple):
            return [self._label_of[spelling] for spelling in spelled]
        return [self._label_of[spelled]] if self.multi_label else self._label_of[spelled]

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return self._reread() if self.stream else zip(self._texts, self._labels, strict=True)

    def _reread(self) -> Iterator[tuple[str, Any]]:
        changed = InputError(f"{self.name}: the file changed while it was being used.")
        rows = 0
        try:
            for text, spelled in Pairs(self._data, self._options):
                if spelled not in self._no_label:
                    rows += 1
                    yield text, self._label(spelled)
        except KeyError:
            raise changed from None
        if rows != self._length:
            raise changed

    @property
    def texts(self) -> list[str]:
        """All the texts. A streamed dataset reads them from the file each time."""
        return [text for text, _ in self] if self.stream else self._texts

    @property
    def labels(self) -> list[Any]:
        """One label per text, or a list of labels per text if any text has several."""
        return [label for _, label in self] if self.stream else self._labels

    def summary(self, most: int = 20) -> str:
        """The columns chosen, the row count, the `most` commonest labels and the notes."""
        kind = ", several per text" if self.multi_label else ""
        return "\n".join(
            [
                f"{self.name}: {len(self):,} rows, {len(self.label_counts):,} labels{kind}",
                f"Text column: {' + '.join(self.text_columns)}",
                f"Label column: {', '.join(self.label_columns)}",
                *count_lines(self.label_counts.items(), len(self), most),
                *(f"Note: {note}" for note in self.notes),
            ]
        )

    def __repr__(self) -> str:
        return f"<Dataset {self.name}: {len(self):,} rows, {len(self.label_counts):,} labels>"


def _further(path: Any, options: Any, error: NeedsOption) -> Iterator[str]:
    """What else the first rows need once the advice is followed, so that one message has it all."""
    while not any(options.get(name) is not None for name in error.settled_by):
        options = options | error.settled_by
        try:
            pairs = Pairs(path, options)
            deque(islice(pairs, _TRIAL_ROWS), maxlen=0)
            pairs.settle()
        except NeedsOption as following:
            if following.settled_by.keys() != error.settled_by.keys():
                yield f"Also, {following.cause}"
            error = following
        except InputError:
            return


def count_lines(counts: Iterable[tuple[Any, int]], rows: int, most: int = 20) -> list[str]:
    """Counts, largest first, as aligned lines with their share of the rows."""
    ranked = sorted(counts, key=lambda item: -item[1])
    width = len(f"{rows:,}")
    lines = [f"  {count:>{width},} {count / rows:6.1%}  {name}" for name, count in ranked[:most]]
    if rest := ranked[most:]:
        lines.append(f"  and {len(rest):,} more, down to {rest[-1][1]:,} for {rest[-1][0]}")
    return lines


def read_dataset(path: Any, *, stream: bool = False, **options: Unpack[DatasetOptions]) -> Dataset:
    """Read labelled texts from a file or a folder, in any format that docs/data.md lists, or from
    a pandas or Polars DataFrame, an Arrow table, a Hugging Face data set or a list of dicts.

    Columns are found by their usual names unless `text_column` (one or several) and
    `label_column` (one, or several that hold 0 or 1) choose them. With `stream=True` no rows are
    kept and each iteration reads the file again. What is ambiguous raises `InputError`, naming
    the option that settles it; what was skipped, merged or guessed raises a `DataWarning`.
    """
    check_options(options, DatasetOptions)
    data = Dataset(path, options, stream=stream)
    warn_of(data.name, data.notes)
    return data


def warn_of(name: str, notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(f"{name}: {note}", DataWarning, stacklevel=3)
