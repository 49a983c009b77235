"""What is wrong with a data set, found before training on it."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from keras_textclf.data.dataset import Dataset, count_lines
from keras_textclf.data.labels import Label
from keras_textclf.data.measurements import measurement_problem
from keras_textclf.data.readers.names import fold
from keras_textclf.data.readers.source import show, show_all
from keras_textclf.text.duplicates import Signatures
from keras_textclf.text.scanning import count_tokens

RARE = 5  # a label with fewer rows can be neither learned nor validated
FEW = 30  # the median label's rows, below which pretraining brings most
IMBALANCED = 10  # commonest label over rarest
_SCRIPTS = {"CJK": "Han", "IDEOGRAPHIC": "Han", "HIRAGANA": "Kana", "KATAKANA": "Kana"}


@dataclass(frozen=True)
class Inspection:
    """The findings. `str()` prints them and `to_dict()` gives them as plain JSON values."""

    name: str
    rows: int
    text_columns: list[str]
    label_columns: list[str]
    sample: list[dict[str, Any]]  # the first, middle and last row, as they were read
    label_counts: dict[Label, int]
    lengths: dict[str, int]  # in tokens: min, median, p95, p99, max
    max_length: int
    cut_texts: int
    cut_token_share: float
    scripts: dict[str, int]  # texts by their main script
    empty_texts: int
    duplicates: int  # rows that repeat an earlier row's text
    near_duplicates: int  # more rows, which differ from an earlier row's text only a little
    conflicts: int  # texts that appear under different labels
    conflict_examples: list[dict[str, Any]]
    test_rows: int | None
    test_overlap: int | None  # test rows whose text is in the data too
    unseen_test_labels: list[Label]
    notes: list[str]

    @property
    def problems(self) -> list[str]:
        """The findings that call for action, one sentence each."""
        most, least = max(self.label_counts.values()), min(self.label_counts.values())
        rare = [label for label, count in self.label_counts.items() if count < RARE]
        everywhere = [label for label, count in self.label_counts.items() if count == self.rows]
        measured = measurement_problem(self.label_counts)
        unseen = self.unseen_test_labels
        examples = "; ".join(
            f"{show(example['text'])} ({show_all(example['labels'])})"
            for example in self.conflict_examples
        )
        findings = [
            (len(self.label_counts) < 2, "There is only one label; training needs two."),
            (
                everywhere and len(self.label_counts) > 1,
                f"Labels that every row has: {show_all(everywhere)}. They teach nothing, and "
                "flatter the score.",
            ),
            (measured, measured),
            (
                most >= IMBALANCED * least,
                f"Labels are imbalanced, {most:,} rows against {least:,}: judge by macro F1.",
            ),
            (rare, f"Labels with fewer than {RARE} rows: {show_all(rare)}."),
            (
                self.cut_token_share > 0.1,
                f"{self.cut_token_share:.0%} of all tokens would be cut; --max-length keeps more.",
            ),
            (self.empty_texts, f"Empty texts: {self.empty_texts:,}."),
            (self.duplicates, f"Duplicates of an earlier text: {self.duplicates:,}."),
            (
                self.near_duplicates,
                f"Near-duplicates of an earlier text: {self.near_duplicates:,}. Training keeps "
                "them on one side of its split; a test file must too.",
            ),
            (self.conflicts, f"Texts with conflicting labels: {self.conflicts:,}. {examples}"),
            (
                self.test_overlap,
                f"Test rows that overlap with this file: {self.test_overlap or 0:,}. "
                "They flatter the test score.",
            ),
            (unseen, f"Test labels that this file lacks: {show_all(unseen)}."),
        ]
        return [message for found, message in findings if found and message]

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "problems": self.problems}

    def __str__(self) -> str:
        lengths = ", ".join(f"{name} {value:,}" for name, value in self.lengths.items())
        lines = [
            f"{self.name}: {self.rows:,} rows",
            f"Text column: {' + '.join(self.text_columns)}",
            "Rows as they were read:",
            *(f"  {_shortened(row['text'])!r} -> {row['label']!r}" for row in self.sample),
            f"{len(self.label_counts):,} labels, from {', '.join(self.label_columns)}:",
            *count_lines(self.label_counts.items(), self.rows),
            "Scripts:",
            *count_lines(self.scripts.items(), self.rows),
            f"Length in tokens: {lengths}",
            f"Cut at {self.max_length:,} tokens: {self.cut_texts:,} texts, "
            f"{self.cut_token_share:.1%} of all tokens",
        ]
        if self.test_rows is not None:
            lines.append(f"Test file: {self.test_rows:,} rows, {self.test_overlap:,} overlapping")
        lines += [f"Note: {note}" for note in self.notes]
        lines += filter(None, [few_rows_hint(self.label_counts)])
        lines += [f"Problem: {problem}" for problem in self.problems] or ["No problems found."]
        return "\n".join(lines)


def few_rows_hint(label_counts: dict[Label, int]) -> str | None:
    if (typical := int(np.median(list(label_counts.values())))) >= FEW:
        return None
    return (
        f"With about {typical} rows for each label, a pretrained encoder is likely to be several "
        "points better, often ten: try textclf train with --model auto --pretrained."
    )


def inspect_dataset(
    data: Dataset,
    *,
    max_length: int,
    test: Dataset | None = None,
) -> Inspection:
    """Inspect `data`, keeping a few numbers per row and no texts, so it may be streamed.

    Texts count as the same if they differ only in what the tokenizer ignores.
    """
    scripts: Counter[str] = Counter()
    chunks, signed = [], []
    sample, start = [], 0
    for texts, labels in _batches(data):
        for row in sorted({0, len(data) // 2, len(data) - 1}):
            if start <= row < start + len(texts):
                sample.append({"text": texts[row - start], "label": labels[row - start]})
        start += len(texts)
        scripts.update(map(_main_script, texts))
        label_keys = [hash(repr(_comparable(label))) for label in labels]
        chunks.append(np.array([count_tokens(texts), label_keys], np.int64))
        signed.append(Signatures.of(texts))
    lengths, label_column = np.concatenate(chunks, axis=1)
    signatures, filled = Signatures.joined(signed), lengths > 0
    keys = signatures.exact
    groups = signatures.groups(np.unique(label_column, return_inverse=True)[1])
    pairs = np.unique(np.stack([keys[filled], label_column[filled]], axis=1), axis=0)
    distinct, label_counts = np.unique(pairs[:, 0], return_counts=True)
    conflicts = distinct[label_counts > 1]

    overlap, unseen = None, []
    if test is not None:
        test_keys = np.concatenate([Signatures.of(texts).exact for texts, _ in _batches(test)])
        overlap = int(np.isin(test_keys, distinct).sum())
        known = {fold(str(label)) for label in data.label_counts}
        unseen = [label for label in test.label_counts if fold(str(label)) not in known]

    excess = np.maximum(lengths - max_length, 0)
    marks = np.percentile(lengths, [0, 50, 95, 99, 100], method="nearest").tolist()
    return Inspection(
        name=data.name,
        rows=len(data),
        text_columns=data.text_columns,
        label_columns=data.label_columns,
        sample=sample,
        label_counts=data.label_counts,
        lengths=dict(zip(("min", "median", "p95", "p99", "max"), marks, strict=True)),
        max_length=max_length,
        cut_texts=int(np.count_nonzero(excess)),
        cut_token_share=float(excess.sum() / max(lengths.sum(), 1)),
        scripts=dict(scripts.most_common()),
        empty_texts=int((~filled).sum()),
        duplicates=int(filled.sum()) - len(distinct),
        near_duplicates=len(distinct) - len(np.unique(groups[filled])),
        conflicts=len(conflicts),
        conflict_examples=_examples(data, keys, conflicts),
        test_rows=None if test is None else len(test),
        test_overlap=overlap,
        unseen_test_labels=unseen,
        notes=data.notes,
    )


def _shortened(text: str) -> str:
    """Both ends of a long text, since a misread often cuts or adds at the end."""
    return text if len(text) <= 80 else f"{text[:52]} … {text[-25:]}"


def _batches(data: Dataset) -> Iterator[tuple[list[str], list[Any]]]:
    rows = iter(data)
    while batch := list(islice(rows, 2048)):
        yield [text for text, _ in batch], [label for _, label in batch]


def _comparable(label: Any) -> Any:
    return sorted(label) if isinstance(label, list) else label


def _examples(data: Dataset, keys: np.ndarray, conflicts: np.ndarray) -> list[dict[str, Any]]:
    """The first three texts that have conflicting labels, with those labels."""
    wanted = list(dict.fromkeys(keys[np.isin(keys, conflicts)].tolist()))[:3]
    examples: dict[int, dict[str, Any]] = {}
    for key, (text, label) in zip(keys, data, strict=True) if wanted else ():
        if key in wanted:
            labels = examples.setdefault(key, {"text": text, "labels": []})["labels"]
            if _comparable(label) not in labels:
                labels.append(_comparable(label))
    return list(examples.values())


@cache
def _script(character: str) -> str | None:
    if not character.isalpha():
        return None
    name = unicodedata.name(unicodedata.normalize("NFKC", character)[0], "OTHER")
    word = name.replace("-", " ").split()[0]
    return _SCRIPTS.get(word, word.title())


def _main_script(text: str) -> str:
    """The script of most letters near the start of a text."""
    start = text[:200]
    if start.isascii() and start.lower() != start.upper():
        return "Latin"
    counts = Counter(filter(None, map(_script, start)))
    return max(counts, key=counts.__getitem__, default="no letters")
