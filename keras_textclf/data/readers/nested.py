"""Cells that hold more than a value: objects, whose keys can be columns, and lists of texts."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from keras_textclf.data.readers.names import LABEL_NAMES, LISTS_OF_TEXTS, TEXT_NAMES, name_key
from keras_textclf.data.readers.options import as_list
from keras_textclf.data.readers.source import Source
from keras_textclf.data.readers.table import Row, Table, is_nested

_DEPTH = 3


def inner_paths(table: Table) -> dict[str, tuple[Any, ...]]:
    """Names such as "data.text", each with the position of its column and the keys inside."""
    paths: dict[str, tuple[Any, ...]] = {}

    def visit(cell: dict[str, Any], name: str, path: tuple[Any, ...]) -> None:
        for key, value in cell.items():
            if isinstance(value, dict) and len(path) < _DEPTH:
                visit(value, f"{name}.{key}", (*path, key))
            elif not is_nested(value):
                paths[f"{name}.{key}"] = (*path, key)

    for cells in () if table.delimiter else table.sample:
        for index, cell in enumerate(cells):
            if isinstance(cell, dict):
                visit(cell, table.columns[index], (index,))
    return paths


def with_inner_columns(source: Source, table: Table, labelled: bool) -> Table:
    """Add the keys inside objects that were asked for, or that have a usual name no column has."""
    paths = inner_paths(table)
    options: Any = source.options
    preferred = as_list(options.get("preferred_columns"))
    asked = [*as_list(options.get("text_column")), *as_list(options.get("label_column"))]
    added = [name for name in paths if name in asked + preferred and name not in table.columns]
    usual = {"text_column": {*TEXT_NAMES, *map(name_key, preferred)}}
    if labelled and not table.label:
        usual["label_column"] = set(LABEL_NAMES)
    for option, names in usual.items():
        if not options.get(option) and names.isdisjoint(map(name_key, table.columns + added)):
            found = [name for name, path in paths.items() if name_key(path[-1]) in names]
            if len(found) == 1:
                paths[key := paths[found[0]][-1]] = paths[found[0]]
                added.append(key)
    if not added:
        return table
    columns, width = table.columns + added, len(table.columns)

    def rows() -> Iterator[Row]:
        for at, cells in table.rows:
            columns.extend(table.columns[len(columns) - len(added) :])  # Keys that came late.
            inner = [_follow(cells, paths[name]) for name in added]
            yield at, [*cells[:width], *inner, *cells[width:]]

    return replace(table, columns=columns, rows=rows())


def _follow(cells: list[Any], path: tuple[Any, ...]) -> Any:
    value = cells[path[0]]
    for key in path[1:]:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _written_list(cell: Any) -> Any:
    """A cell, or the list that pandas wrote into it."""
    if isinstance(cell, str) and cell.startswith(("['", '["', "[]")):
        with suppress(SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
            return ast.literal_eval(cell)
    return cell


def with_row_per_text(source: Source, table: Table, text: list[int], label: list[int]) -> Table:
    """A row for each text of a list of examples, such as a chatbot's patterns for one tag.

    Any other list is one text in pieces: its tokens or its sentences.
    """
    column = text[0]
    name = table.columns[column]
    is_named = name_key(name) in LISTS_OF_TEXTS
    parse = _written_list if is_named else lambda cell: cell
    lists = [cell for cell in map(parse, table.cells(name)) if isinstance(cell, list)]
    if len(text) > 1 or not lists:
        return table
    if not is_named:
        if not any(" " in item.strip() for cell in lists for item in cell if isinstance(item, str)):
            return table
        # Each label comes once with all of its examples, where documents share their labels.
        if not (len(label) == 1 and table.varies(label[0], 0.8)):
            source.note(f"The sentences of each list in {name!r} are joined into one text.")
            return table
        source.note(f"Each item of the lists in {name!r} is read as a text.")

    def rows() -> Iterator[Row]:
        for at, cells in table.rows:
            cell = parse(cells[column])
            examples = cell if isinstance(cell, list) else [cell]
            texts = [one.get("text", one) if isinstance(one, dict) else one for one in examples]
            if not any(texts):
                source.note("skipped, having no examples.", at)
            for one in filter(None, texts):
                yield at, [*cells[:column], one, *cells[column + 1 :]]

    return replace(table, rows=rows())
