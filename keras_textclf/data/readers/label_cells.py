"""From label cells to labels: one spelling for each, and lists where a text has several."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache, partial
from itertools import islice
from statistics import mode
from typing import Any

from keras_textclf.data.labels import Label
from keras_textclf.data.limits import MAX_LABEL_LENGTH
from keras_textclf.data.readers.missing import MAYBE_NO_VALUE, NO_VALUE
from keras_textclf.data.readers.names import fold
from keras_textclf.data.readers.source import Source, show, show_all
from keras_textclf.data.readers.table import FLAGS, Table, as_text
from keras_textclf.data.writers import LABEL_JOINER, is_own_header, unguard

# Labels are spelled as strings until the whole file has been seen. None is a missing label.
Spelled = str | tuple[str, ...] | None

_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
_LIST_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|(-?\d+(?:\.\d+)?)""")
_LIST = re.compile(rf"\[\s*(?:(?>{_LIST_ITEM.pattern})[\s,]*+)*+\]")
_JOINERS = "|,;，；、｜\n"
_SPELLED = {"none": "", "\\n": "\n"}
_ALSO_IN_NAMES = "/+&# "
_OBJECT = re.compile(r"""\[?\s*\{\s*(["']).*\1\s*:.*\}\s*\]?""", re.DOTALL)
_BRACKETS = re.compile(r"[\[(](.*)[\])]", re.DOTALL)


class BadLabel(ValueError):
    """A cell that cannot be a label. The caller knows where it is."""


class LabelReader:
    """Spells each row's label during a pass over a file, and settles the labels after it."""

    def __init__(self, table: Table, columns: list[int], separator: str | None) -> None:
        self._columns = {index: table.columns[index] for index in columns}
        self._first = columns[0]
        is_own = bool(table.delimiter) and is_own_header(table.columns)
        # Our own output is known by its scores, but people delete those and keep the labels.
        self._guarded = bool(table.delimiter) and not is_own
        self._types: set[type] = set()
        self._cached = lru_cache(4096)(self._spell_string)
        sample = table.cells(table.columns[self._first])
        if separator is None and is_own:
            joined = _find_joined(dict.fromkeys(sample))
            separator = LABEL_JOINER if joined and joined[1] == LABEL_JOINER else None
        self.separator = _SPELLED.get(separator, separator) if separator else separator

        self.spell: Callable[[list[Any]], Spelled] = self._spell_cell
        if len(columns) > 1:
            self.spell = self._spell_flags
        elif separator != "none" and (width := _vector_width(sample)):
            self.spell, self.separator = partial(self._spell_vector, width), None

    def _spell_cell(self, cells: list[Any]) -> Spelled:
        cell = cells[self._first]
        if type(cell) is str:
            return self._cached(cell) if len(cell) < 200 else self._spell_string(cell)
        if not isinstance(cell, list):
            return self._one(cell)
        _refuse_scores(cell, [item for item in cell if type(item) in (int, float)])
        return self._several(cell)

    def _spell_vector(self, width: int, cells: list[Any]) -> Spelled:
        cell = cells[self._first]
        if _is_blank(cell):
            return None
        if len(vector := _vector(cell)) != width:
            raise BadLabel(f"{show(cell)} is not {width} zeros and ones, as the first labels are.")
        return self._several(position for position, flag in enumerate(vector) if flag)

    def _spell_flags(self, cells: list[Any]) -> Spelled:
        names = []
        for index, name in self._columns.items():
            flag = FLAGS.get(as_text(cells[index]).strip().lower())
            if flag is None:
                raise BadLabel(
                    f"column {name!r} holds {show(cells[index])}, but several label columns must "
                    "each hold 0 or 1. Name the right ones with --label-column."
                )
            if flag:
                names.append(name)
        return tuple(names)

    def _spell_string(self, cell: str) -> Spelled:
        cell = unguard(cell) if self._guarded else cell
        if self.separator != "" and _OBJECT.fullmatch(cell.strip()[:MAX_LABEL_LENGTH]):
            raise BadLabel(f"{show(cell)} is an object, not a label.")
        if self.separator != "" and _LIST.fullmatch(cell.strip()):  # as pandas writes a list
            items = _LIST_ITEM.findall(cell)
            _refuse_scores(cell, [float(number) for *_, number in items if number])
            return self._several(map("".join, items))
        if not self.separator:
            return self._one(cell)
        return self._several(() if _is_blank(cell) else cell.split(self.separator))

    def _several(self, items: Iterable[Any]) -> tuple[str, ...]:
        labels = filter(None, map(self._one, items))
        return tuple({fold(label): label for label in labels}.values())

    def _one(self, cell: Any) -> str | None:
        if isinstance(cell, list | dict | tuple):
            raise BadLabel(f"{show(cell)} is not a label: a label is a word or a number.")
        label = as_text(cell).strip()
        if len(label) > MAX_LABEL_LENGTH:
            raise BadLabel(
                f"the label is past the limit of {MAX_LABEL_LENGTH:,} characters. "
                "Check --label-column."
            )
        if not label:
            return None
        if not MAYBE_NO_VALUE.fullmatch(label):
            self._types.add(int if isinstance(cell, float) and cell.is_integer() else type(cell))
        whole = _WHOLE_NUMBER.fullmatch(label)
        return whole[1] if whole else label

    def settle(self, source: Source, counts: dict[str, int]) -> dict[str, Label]:
        """The label that each spelling stands for: the commonest of those that fold alike."""
        if not any(map(MAYBE_NO_VALUE.fullmatch, counts)):
            if self._types == {int}:
                return {spelling: int(spelling) for spelling in counts}
            if self._types == {bool}:
                return {spelling: spelling == "True" for spelling in counts}
        labels: dict[str, Label] = {}
        for group in _groups(sorted(counts, key=lambda spelling: -counts[spelling]), fold):
            labels.update(dict.fromkeys(group, group[0]))
            if len(group) > 1:
                source.note(f"Labels {show_all(group)} are read as one, {group[0]!r}.")
        distinct = dict.fromkeys(map(str, labels.values()))
        for group in _groups(distinct, lambda label: re.sub(r"[\s_]|[.。]$", "", fold(label))):
            if len(group) > 1:
                source.note(f"Labels {show_all(group)} look alike but are kept apart.")
        return labels


def _groups(labels: Iterable[str], key: Callable[[str], str]) -> Iterable[list[str]]:
    groups = defaultdict(list)
    for label in labels:
        groups[key(label)].append(label)
    return groups.values()


def _refuse_scores(cell: Any, numbers: list[float]) -> None:
    if any(number % 1 for number in numbers) or numbers.count(0) > 1:
        raise BadLabel(f"{show(cell)} holds scores or counts. Give labels, or only 0 and 1.")


def _is_blank(cell: Any) -> bool:
    text = as_text(cell).strip()
    return not text or bool(NO_VALUE.fullmatch(text))


def _vector(cell: Any) -> list[bool]:
    """The flags of [1, 0, 1], as a list or written out, or nothing for any other cell."""
    if isinstance(cell, str):
        inside = _BRACKETS.fullmatch(cell.strip())
        cell = re.findall(r"[^\s,;|]+", inside[1] if inside else cell)
        if not inside and len(cell) < 3:  # "1,0" may be a number.
            return []
    if not isinstance(cell, list):
        return []
    words = [as_text(item).lower() for item in cell]
    if not all(word in FLAGS and word.startswith(("0", "1", "true", "false")) for word in words):
        return []
    return [FLAGS[word] for word in words]


def _vector_width(sample: list[Any]) -> int:
    """The length of the 0/1 vectors in a column, or 0 if it holds anything else."""
    widths = (len(_vector(cell)) for cell in sample if not _is_blank(cell))
    first = list(islice(widths, 50))
    # Lists of the labels 0 and 1 differ in length, and are never longer than two.
    if longer := [width for width in first if width > 2]:
        return mode(longer)
    return 2 if set(first) == {2} and set(widths) <= {2} else 0


def _find_joined(labels: Collection[str]) -> tuple[str, str] | None:
    """A label that looks like several, such as "joy|anger" beside "joy", and what joins them."""
    whole = set(map(fold, labels))
    for mark in _JOINERS + _ALSO_IN_NAMES:
        joined = {label: set(map(fold, label.split(mark))) for label in labels if mark in label}
        shared = Counter(part for parts in set(map(frozenset, joined.values())) for part in parts)
        for label, parts in joined.items():
            if mark not in _JOINERS:
                if len(parts) > 1 and parts <= whole:
                    return label, mark
            elif any(part in whole or shared[part] > 1 for part in parts):
                return label, mark
    return None


def refuse_joined(source: Source, first_at: dict[str, int], if_whole: str) -> None:
    """Stop where labels look like several joined together. Keeping them needs `if_whole` too."""

    def advice(label: str, mark: str) -> str:
        return (
            f"the label {show(label)} may be several labels. Pass --label-separator {mark!r} "
            f"to split it, or --label-separator none{if_whole} to keep it whole."
        )

    if joined := _find_joined(first_at):
        raise source.ask(advice(*joined), first_at[joined[0]], label_separator=joined[1])
    for mark in _JOINERS:
        if label := next((label for label in first_at if mark in label), None):
            source.note(advice(label, mark), first_at[label])
