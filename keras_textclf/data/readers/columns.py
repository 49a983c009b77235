"""Choosing the text and label columns: as asked, by their usual names, or by what they hold."""

import re
from statistics import fmean
from typing import Any

from keras_textclf.data.readers import names
from keras_textclf.data.readers.names import LABEL_NAMES, TEXT_NAMES, fold, name_key
from keras_textclf.data.readers.nested import inner_paths
from keras_textclf.data.readers.options import as_list
from keras_textclf.data.readers.source import Source, flags, show_all
from keras_textclf.data.readers.table import FLAGS, NUMBER, Table, is_nested
from keras_textclf.errors import InputError

_CODE = re.compile(r"(?=.*\d)[!-~]{1,64}")  # an id, a date or a number
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}\b|.*\b\d\d?:\d\d:\d\d")
_WORD = re.compile(r"[\u3040-\u9fff]{1,3}|[^\s\u3040-\u9fff]+")


def choose_text(source: Source, table: Table, labelled: bool) -> list[int]:
    """The indexes of the columns that make up the text."""
    if asked := as_list(source.options.get("text_column")):
        return _whole_values(source, table, _asked(source, table, asked, "text"), "text")
    preferred = as_list(source.options.get("preferred_columns"))
    found = [i for name in preferred if (i := _find(table, name)) is not None]
    is_same = table.named or all(_is_prose(table, i) for i in found)
    if found and len(found) == len(preferred) and is_same:
        return _whole_values(source, table, found, "text")
    taken = _asked(source, table, _label_names(source, table), "label")
    free = [i for i in range(len(table.columns)) if i not in taken]
    chosen = _text_columns(source, table, free, spare=labelled and not taken)
    if len(preferred) > 1:
        source.note(
            f"The model was trained on columns {show_all(preferred)}, "
            f"but the text here is {show_all(table.columns[i] for i in chosen)}."
        )
    return _whole_values(source, table, chosen, "text")


def _text_columns(source: Source, table: Table, free: list[int], spare: bool) -> list[int]:
    """The main text and whatever belongs with it. With `spare`, a column is left for the label."""
    keys = {i: name_key(table.columns[i]) for i in free}
    prose = [i for i in free if keys[i] not in names.NEVER_TEXT and _is_prose(table, i)]
    if spare and len(prose) == len(free):
        prose = []
    wanted = [i for i in prose if not names.is_aside(table.columns[i])]
    pair = [i for i in free if names.HALF_OF_PAIR.fullmatch(keys[i])]
    usual = _usual(source, table, free, TEXT_NAMES, "text")
    if usual:
        main = usual[0]
    elif len(pair) > 1 or len(wanted) > 1:
        main = max(pair if len(pair) > 1 else wanted, key=lambda i: _weight(table, i))
    else:
        main = _text_by_content(source, table, free)

    headings = [i for i in free if keys[i] in names.HEADINGS and table.varies(i)]
    halves = [i for i in pair if main in pair or keys[i].startswith(keys[main])]
    parts = [i for i in halves + headings if not all(map(_CODE.fullmatch, table.values(i)))]
    parts = parts if table.named else prose
    # A column that only copies the text adds nothing to it.
    others = [i for i in free if table.values(i) and table.values(i) != table.values(main)]
    joined = sorted([main, *(i for i in others if i in parts)], key=lambda i: (_place(keys[i]), i))
    left = [i for i in others if i not in joined and (i in prose or keys[i] in TEXT_NAMES)]

    def choice(indexes: list[int]) -> str:
        return flags(text_column=[table.columns[i] for i in indexes])

    if (doubtful := [i for i in left if i in wanted]) and TEXT_NAMES.get(keys[main]) != 0:
        every = sorted(joined + doubtful)
        raise source.ask(
            f"several columns hold text. To join them, pass {choice(every)}; "
            f"to read one, name it alone, as in {choice([main])}.",
            text_column=[table.columns[i] for i in every],
        )
    if len(joined) > 1:
        shown = show_all(table.columns[i] for i in joined)
        source.note(f"Columns {shown} are joined into the text; {choice([main])} reads one alone.")
    if left:
        shown = show_all(table.columns[i] for i in left)
        source.note(f"The text leaves out {shown}; {choice(joined + left)} joins them.")
    return joined


def _place(key: str) -> int:
    """Where a column comes in a joined text, whatever the file's order: a title first."""
    if key in names.HEADINGS:
        return -TEXT_NAMES[key]
    return int(key.endswith(("b", "2", "pair", "hypothesis")) and not key.isdigit())


def choose_labels(source: Source, table: Table, text: list[int]) -> list[int]:
    """The index of the label column, or the indexes of several 0/1 columns."""
    if asked := _label_names(source, table):
        chosen = _asked(source, table, asked, "label")
        if set(chosen) & set(text):
            raise source.error("--text-column and --label-column name the same column.")
        return _whole_values(source, table, chosen, "label")
    free = [i for i in range(len(table.columns)) if i not in text]
    if not free:
        raise source.error(
            "found one column, so no labels. If each line is a label, a space and the text, pass "
            "--format label-text; if another mark parts them, --delimiter with that mark."
            if table.delimiter
            else "there is no column left for the labels."
        )
    if usual := _usual(source, table, free, LABEL_NAMES, "label"):
        if unused := [table.columns[i] for i in free if i != usual[0] and _has_name(table, i)]:
            source.note(
                f"The label is {table.columns[usual[0]]!r}; {show_all(unused)} is not used. "
                "--label-column chooses."
            )
        return _whole_values(source, table, usual, "label")
    if not table.named and len(free) == 1 and not _is_bookkeeping(table, free[0]):
        return free
    values = {i: table.values(i) for i in free}
    binary = [i for i in free if values[i] and all(fold(value) in FLAGS for value in values[i])]
    binary = [i for i in binary if not names.is_bookkeeping(table.columns[i], among_flags=True)]
    repeating = [
        i for i in free if len(set(values[i])) < len(values[i]) and not _is_bookkeeping(table, i)
    ]
    chosen = binary if len(binary) > 1 and table.named else repeating
    if not chosen or (len(chosen) > 1 and chosen is not binary):
        raise _unclear(source, table, "label", chosen, besides=text)
    shown = show_all(table.columns[i] for i in chosen)
    source.note(f"No label column has a usual name; took {shown}. --label-column chooses.")
    return chosen


def _label_names(source: Source, table: Table) -> list[str]:
    options: Any = source.options
    return as_list(options.get("label_column")) or as_list(table.label)


def _has_name(table: Table, column: int) -> bool:
    return name_key(table.columns[column]) in LABEL_NAMES


def _find(table: Table, name: str) -> int | None:
    if name in table.columns:
        return table.columns.index(name)
    keys = list(map(name_key, table.columns))
    return keys.index(name_key(name)) if name_key(name) in keys else None


def _asked(source: Source, table: Table, asked: list[str], role: str) -> list[int]:
    indexes = []
    for name in asked:
        index = _find(table, name)
        if index is None and name.isdecimal() and 1 <= int(name) <= len(table.columns):
            index = int(name) - 1
        if index is None:
            raise source.error(
                f"there is no column {name!r}. Pass --{role}-column with one of "
                f"{show_all(_choices(table))}" + ("." if table.named else ", or --header.")
            )
        indexes.append(index)
    return list(dict.fromkeys(indexes))


def _usual(
    source: Source, table: Table, free: list[int], usual: dict[str, int], role: str
) -> list[int]:
    ranks = {i: usual[key] for i in free if (key := name_key(table.columns[i])) in usual}
    best = [i for i, rank in ranks.items() if rank == min(ranks.values())]
    if len(best) > 1:
        tied = [table.columns[i] for i in best]
        cause = f"the {role} could be in {' or '.join(map(repr, tied))}."
        raise _ask_for_column(source, cause, role, tied)
    return best


def _whole_values(source: Source, table: Table, chosen: list[int], role: str) -> list[int]:
    """Refuse a column of objects, and name the keys inside that could be meant."""
    paths = inner_paths(table)
    for column in chosen:
        if inside := [name for name, path in paths.items() if path[0] == column]:
            cause = f"column {table.columns[column]!r} holds objects; an object is not a {role}."
            raise _ask_for_column(source, cause, role, inside)
    return chosen


def _text_by_content(source: Source, table: Table, free: list[int]) -> int:
    """The one column that is clearly longer and more varied than the rest."""
    if len(table.columns) == 1 and free:
        return free[0]
    code = _CODE if len(table.columns) > 2 else NUMBER
    weights = {
        i: _weight(table, i)
        for i in free
        if not (_has_name(table, i) or all(map(code.fullmatch, table.values(i))))
        and (_is_prose(table, i) or not _is_bookkeeping(table, i))
    }
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    if not ranked or (len(ranked) > 1 and weights[ranked[0]] < 2 * weights[ranked[1]]):
        raise _unclear(source, table, "text", ranked, besides=[])
    if table.named:
        name = table.columns[ranked[0]]
        source.note(f"No text column has a usual name; took {name!r}. --text-column chooses.")
    return ranked[0]


def _weight(table: Table, column: int) -> int:
    values = set(table.values(column))
    return sum(len(value.encode(errors="replace")) for value in values) * len(values)


def _is_prose(table: Table, column: int) -> bool:
    """Whether a column holds running text, and not names, dates or the same few phrases."""
    starts = [value[:100] for value in table.values(column)[:200] if not _DATE.match(value[:40])]
    words = [sum(any(map(str.isalpha, word)) for word in _WORD.findall(s)) for s in starts]
    return bool(words) and fmean(words) > 2 and table.varies(column)


def _is_bookkeeping(table: Table, column: int) -> bool:
    values = table.values(column)
    is_date = bool(values) and all(_DATE.match(value[:40]) for value in values)
    return is_date or names.is_bookkeeping(table.columns[column])


def _choices(table: Table) -> list[str]:
    """The columns that an option may name: those without objects, and the keys inside objects."""
    plain = [name for name in table.columns if not any(map(is_nested, table.cells(name)))]
    return plain + list(inner_paths(table))


def _unclear(
    source: Source, table: Table, role: str, likely: list[int], besides: list[int]
) -> InputError:
    cause = f"cannot tell which column holds the {role}."
    if likely:
        return _ask_for_column(source, cause, role, [table.columns[i] for i in likely])
    taken = [table.columns[i] for i in besides]
    if choices := [name for name in _choices(table) if name not in taken]:
        cause += f" If it is one of {show_all(choices)}, name it with --{role}-column."
    return source.error(cause)


def _ask_for_column(source: Source, cause: str, role: str, choices: list[str]) -> InputError:
    first = {f"{role}_column": choices[0]}
    advice = f"Pass {flags(**first)}"
    if choices[1:]:
        advice += f", or that option with {show_all(choices[1:])}"
        advice += "; repeat it to join columns" if role == "text" else ""
    return source.ask(f"{cause} {advice}.", None, **first)
