"""From label cells to labels: one spelling for each, and lists where a text has several."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from keras_textclf.data.readers.columns import FLAGS
from keras_textclf.data.readers.limits import MAX_LABEL_LENGTH
from keras_textclf.data.readers.names import fold
from keras_textclf.data.readers.source import Source, show, show_all
from keras_textclf.data.readers.table import as_text

Label = str | int | bool
# Labels are spelled as strings until the whole file has been seen. None is a missing label.
Spelled = str | tuple[str, ...] | None

_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
_LIST_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|(-?\d+(?:\.\d+)?)""")
_LIST = re.compile(rf"\[\s*(?:(?>{_LIST_ITEM.pattern})[\s,]*+)*+\]")
_JOINERS = "|,;，；、｜\n"
_ALSO_IN_NAMES = "/+& "


class BadLabel(ValueError):
    """A cell that cannot be a label. The caller knows where it is."""


class LabelReader:
    """Spells each row's label during a pass over a file, and settles the labels after it."""

    def __init__(self, columns: dict[int, str], separator: str | None) -> None:
        self.separator = "" if separator == "none" else separator
        self._types: set[type] = set()
        self._columns = columns
        self._first = next(iter(columns))
        self._cached = lru_cache(4096)(self._spell_string)
        self.spell: Callable[[list[Any]], Spelled] = (
            self._spell_cell if len(columns) == 1 else self._spell_flags
        )

    def _spell_cell(self, cells: list[Any]) -> Spelled:
        cell = cells[self._first]
        if type(cell) is str:
            return self._cached(cell) if len(cell) < 200 else self._spell_string(cell)
        return self._several(cell) if isinstance(cell, list) else self._one(cell)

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
        if self.separator != "" and _LIST.fullmatch(cell.strip()):  # as pandas writes a list
            return self._several("".join(groups) for groups in _LIST_ITEM.findall(cell))
        return self._several(cell.split(self.separator)) if self.separator else self._one(cell)

    def _several(self, items: Iterable[Any]) -> tuple[str, ...]:
        labels = filter(None, map(self._one, items))
        return tuple({fold(label): label for label in labels}.values())

    def _one(self, cell: Any) -> str | None:
        if isinstance(cell, list | dict):
            raise BadLabel(f"{show(cell)} is not a label. Choose another --label-column.")
        label = as_text(cell).strip()
        if len(label) > MAX_LABEL_LENGTH:
            raise BadLabel(
                f"the label is past the limit of {MAX_LABEL_LENGTH:,} characters. "
                "Check --label-column."
            )
        if not label:
            return None
        self._types.add(int if isinstance(cell, float) and cell.is_integer() else type(cell))
        whole = _WHOLE_NUMBER.fullmatch(label)
        return whole[1] if whole else label

    def settle(
        self, source: Source, counts: dict[str, int], first_at: dict[str, int]
    ) -> dict[str, Label]:
        """The label that each spelling stands for: the commonest of those that fold alike."""
        if self._types == {int}:
            return {spelling: int(spelling) for spelling in counts}
        if self._types == {bool}:
            return {spelling: spelling == "True" for spelling in counts}
        if self.separator is None and len(self._columns) == 1:
            _refuse_joined(source, first_at)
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


def _refuse_joined(source: Source, first_at: dict[str, int]) -> None:
    """Stop where labels look like several joined together, such as "joy|anger" beside "joy"."""
    whole = set(map(fold, first_at))
    for mark in _JOINERS + _ALSO_IN_NAMES:
        joined = {label: set(map(fold, label.split(mark))) for label in first_at if mark in label}
        shared = Counter(part for parts in set(map(frozenset, joined.values())) for part in parts)
        for label, parts in joined.items():
            advice = (
                f"the label {show(label)} may be several labels. Pass --label-separator {mark!r} "
                "to split it, or --label-separator none to keep it whole."
            )
            if mark not in _JOINERS:
                if len(parts) > 1 and parts <= whole:
                    raise source.error(advice, first_at[label])
            elif any(part in whole or shared[part] > 1 for part in parts):
                raise source.error(advice, first_at[label])
        if joined and mark in _JOINERS:
            source.note(advice, first_at[label])
