"""Formats with no columns of their own: plain lines, fastText lines, and a label before a text."""

import re
from collections import Counter
from collections.abc import Iterator

from keras_textclf.data.readers.names import HeaderNames
from keras_textclf.data.readers.source import Source, peek
from keras_textclf.data.readers.table import Row, Table

# fastText's own scripts leave the comma of a CSV file after the label.
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+?)(?:\s*,)?(?:\s+|$)")
_FASTTEXT_CELL = re.compile(r"\s*((?:__label__[^\s,;]+ *)+)[,;](?!__label__)(.*)", re.DOTALL)
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_SPACE = re.compile(r"[ \xa0\u3000]+")
_DASH = re.compile(r"[-:|=>]+ +")
_WORD = re.compile(r"[-+]?[\w:./&+-]*\w:?")
_CODE = re.compile(r"[-+\d.]+|.*[:_].*|[A-Z]{2,}")  # 1, LOC:city, card_lost or SPAM
_OPENING_WORDS = re.compile(
    r"i|a|an|the|my|we|it|this|is|can|do|please|how|what|when|where|which|who|why", re.IGNORECASE
)


def read_lines(lines: Iterator[str]) -> Table:
    return Table(["text"], enumerate(([line.rstrip("\r\n")] for line in lines), 1))


def read_fasttext(lines: Iterator[str]) -> Table:
    head, lines = peek(lines, len)
    has_cells = _comma_ends_label(head)

    def rows() -> Iterator[Row]:
        for at, line in enumerate(lines, 1):
            if line.strip():
                line = line.rstrip("\r\n").replace(",__label__", " __label__")
                if has_cells and (cells := _FASTTEXT_CELL.match(line)):
                    quoted = _QUOTED.fullmatch(cells[2])
                    line = cells[1] + " " + (quoted[1].replace('""', '"') if quoted else cells[2])
                parts = FASTTEXT_LABEL.split(line)
                text, labels = "".join(parts[::2]), parts[1::2]
                if not parts[-1] or not parts[0].strip():
                    text = text.lstrip() if parts[-1] else text.rstrip()
                yield at, [text, labels if len(labels) > 1 else next(iter(labels), None)]

    return Table(["text", "label"], rows())


def _comma_ends_label(head: list[str]) -> bool:
    """Whether "__label__a,b c" has the text "b c", or else the labels "a" and "b"."""
    found = [cells for line in head if (cells := _FASTTEXT_CELL.match(line))]
    labels = {cells[1].strip().removeprefix("__label__") for cells in found}
    labels.update(label for line in head for label in FASTTEXT_LABEL.findall(line))
    texts = [cells for cells in found if re.split("[ ,;]", cells[2])[0] not in labels]
    return len(texts) > 0.7 * sum("__label__" in line for line in head)


def read_label_text(source: Source, lines: Iterator[str]) -> Table:
    """A label, a space and the text on each line; or the label last, where only that fits."""
    head, lines = peek(lines, len)
    split = _label_last if label_position(head) == "last" else _label_first
    is_header = HeaderNames(source.options).score
    dashed = all(_DASH.match(split(line)[0]) for line in head if line.strip())  # "spam - text"

    def rows() -> Iterator[Row]:
        filled = ((at, split(line)) for at, line in enumerate(lines, 1) if line.strip())
        for count, (at, (text, label)) in enumerate(filled):
            if count or is_header([text, label]) < 2:
                if dashed and (dash := _DASH.match(text)):
                    text = text[dash.end() :]
                yield at, [text or None, label.removesuffix(":")]

    return Table(["text", "label"], rows())


def label_position(head: list[str]) -> str | None:
    """Which word of each line is plainly a label: the "first", the "last" or none."""
    for position, split in [("first", _label_first), ("last", _label_last)]:
        words = Counter(split(line)[1] for line in head if line.strip())
        plain = sum(count for word, count in words.items() if _WORD.fullmatch(word))
        if plain > 0.9 * words.total() and _recur(words):
            return position
    return None


def _recur(words: Counter[str]) -> bool:
    """Whether words repeat as labels do, and not just as the openings of sentences do."""
    rows = words.total()
    if sum(count for word, count in words.items() if _CODE.fullmatch(word)) > 0.8 * rows:
        return len(words) <= 0.75 * rows
    lone = sum(count == 1 for count in words.values())
    return lone <= 1 + rows / 20 and rows > 3 and not any(map(_OPENING_WORDS.fullmatch, words))


def _label_first(line: str) -> tuple[str, str]:
    label, *text = _SPACE.split(line.strip(), maxsplit=1)
    return "".join(text), label


def _label_last(line: str) -> tuple[str, str]:
    text, _, label = line.rstrip().rpartition(" ")
    return text.rstrip(), label
