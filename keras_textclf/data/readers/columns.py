"""Choosing the text and label columns: as asked, by their usual names, or by what they hold."""

import re
from statistics import fmean

from keras_textclf.data.readers.grid import NUMBER
from keras_textclf.data.readers.names import LABEL_NAMES, TEXT_NAMES, fold, name_key
from keras_textclf.data.readers.options import as_list
from keras_textclf.data.readers.source import Source, show_all
from keras_textclf.data.readers.table import Table
from keras_textclf.errors import InputError

_CODE = re.compile(r"(?=.*\d)[!-~]{1,64}")  # an id, a date or a number
FLAGS = {
    **dict.fromkeys(("1", "1.0", "true", "yes"), True),
    **dict.fromkeys(("0", "0.0", "false", "no", ""), False),
}


def choose_text(source: Source, table: Table, label_column: list[str]) -> list[int]:
    """The indexes of the columns that make up the text."""
    if asked := as_list(source.options.get("text_column")):
        return _asked(source, table, asked, "text")
    preferred = as_list(source.options.get("preferred_columns"))
    found = [i for name in preferred if (i := _find(table, name)) is not None]
    if table.named and found and len(found) == len(preferred):
        return found
    taken = _asked(source, table, label_column, "label")
    free = [i for i in range(len(table.columns)) if i not in taken]
    chosen = _usual(source, table, free, TEXT_NAMES, "text")
    chosen = chosen or _text_by_content(source, table, free)
    if len(preferred) > 1:
        source.note(
            f"The model was trained on columns {show_all(preferred)}, "
            f"but the text here is {table.columns[chosen[0]]!r}."
        )
    return chosen


def choose_labels(source: Source, table: Table, asked: list[str], text: list[int]) -> list[int]:
    """The index of the label column, or the indexes of several 0/1 columns."""
    if asked:
        chosen = _asked(source, table, asked, "label")
        if set(chosen) & set(text):
            raise source.error("--text-column and --label-column name the same column.")
        return chosen
    free = [i for i in range(len(table.columns)) if i not in text]
    if not free:
        raise source.error(
            "found one column, so no labels. If it has more, pass --delimiter or --format."
        )
    values = {i: table.values(i) for i in free}
    flags = [i for i in free if values[i] and all(fold(value) in FLAGS for value in values[i])]
    usual = _usual(source, table, free, LABEL_NAMES, "label")
    if usual:
        return usual
    repeating = [i for i in free if len(set(values[i])) < len(values[i])]
    chosen = flags if len(flags) > 1 and table.named else repeating
    if not table.named and len(free) == 1:
        return free
    if not chosen or (len(chosen) > 1 and chosen is not flags):
        raise _unclear(source, table, "label")
    names = show_all(table.columns[i] for i in chosen)
    source.note(f"No label column has a usual name; took {names}. --label-column chooses.")
    return chosen


def _find(table: Table, name: str) -> int | None:
    if name in table.columns:
        return table.columns.index(name)
    keys = list(map(name_key, table.columns))
    return keys.index(name_key(name)) if name_key(name) in keys else None


def _asked(source: Source, table: Table, names: list[str], role: str) -> list[int]:
    indexes = []
    for name in names:
        index = _find(table, name)
        if index is None and name.isdecimal() and 1 <= int(name) <= len(table.columns):
            index = int(name) - 1
        if index is None:
            raise source.error(
                f"there is no column {name!r}. Pass --{role}-column with one of "
                f"{show_all(table.columns)}" + ("." if table.named else ", or --header.")
            )
        indexes.append(index)
    return list(dict.fromkeys(indexes))


def _usual(
    source: Source, table: Table, free: list[int], usual: dict[str, int], role: str
) -> list[int]:
    ranks = {i: usual[key] for i in free if (key := name_key(table.columns[i])) in usual}
    best = [i for i, rank in ranks.items() if rank == min(ranks.values())]
    if len(best) > 1:
        names = " or ".join(repr(table.columns[i]) for i in best)
        raise source.error(f"the {role} could be in {names}. Choose with --{role}-column.")
    if others := [table.columns[i] for i in ranks if i not in best]:
        source.note(
            f"The {role} is {table.columns[best[0]]!r}; {show_all(others)} is not used. "
            f"--{role}-column chooses."
        )
    return best


def _text_by_content(source: Source, table: Table, free: list[int]) -> list[int]:
    """The one column that is clearly longer and more varied than the rest."""
    if len(table.columns) == 1:
        return free
    code = _CODE if len(table.columns) > 2 else NUMBER
    weights = {}
    for i in free:
        values = set(table.values(i))
        if name_key(table.columns[i]) not in LABEL_NAMES and not all(map(code.fullmatch, values)):
            weights[i] = fmean(len(value.encode()) for value in values) * len(values) ** 2
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    if not ranked or (len(ranked) > 1 and weights[ranked[0]] < 2 * weights[ranked[1]]):
        raise _unclear(source, table, "text")
    if table.named:
        name = table.columns[ranked[0]]
        source.note(f"No text column has a usual name; took {name!r}. --text-column chooses.")
    return ranked[:1]


def _unclear(source: Source, table: Table, role: str) -> InputError:
    return source.error(
        f"cannot tell which column holds the {role}. "
        f"Pass --{role}-column with one of {show_all(table.columns)}."
    )
