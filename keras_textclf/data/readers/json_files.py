"""JSON Lines and JSON documents."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from keras_textclf.collector import collector_paused
from keras_textclf.data.limits import MAX_COLUMNS, MAX_JSON
from keras_textclf.data.readers.grid import grid_table
from keras_textclf.data.readers.names import LABEL_NAMES, LISTS_OF_TEXTS, HeaderNames, name_key
from keras_textclf.data.readers.source import Source, show, whole_text
from keras_textclf.data.readers.table import Row, Table, as_text, unique_names

Item = tuple[int, Any]  # position, and an object

# Where chatbots keep their examples, beside lists of other things.
_WRAPPERS = ("intents", "rasa_nlu_data", "common_examples")
_SURROGATE_ESCAPES = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


def read_json(source: Source, lines: Iterator[str]) -> Table:
    """Either kind, whatever the file is called: tools write JSON Lines to `.json` files too."""
    filled = ((at, line) for at, line in enumerate(lines, 1) if not line.isspace() and line)
    first = next(filled, None)
    if first is None:
        return Table([], iter(()))
    if not (first[1].lstrip().startswith("{") and first[1].rstrip().endswith("}")):
        return _document(source, chain(["\n" * (first[0] - 1), first[1]], lines))
    second = next(filled, None)
    if second is None and source.options.get("format") != "jsonl":
        return _document(source, ["\n" * (first[0] - 1), first[1]])
    objects = chain([first], [second] if second else [], filled)
    return objects_table(source, ((at, _parse(source, line, at)) for at, line in objects))


def _parse(source: Source, text: str, at: int) -> Any:
    if "\\ud" in text or "\\uD" in text:
        # Half an emoji, left by cutting a text short, could not be written out again.
        whole = _SURROGATE_ESCAPES.sub(lambda match: r"\ufffd" if match[1] else match[0], text)
        if whole != text:
            source.note("half of a surrogate pair is replaced with U+FFFD.", at)
        text = whole
    try:
        return json.loads(text.rstrip().removeprefix("\ufeff"), strict=False)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON at column {error.colno}: {error.msg}."
        raise source.error(cause, at + error.lineno - 1) from error
    except (RecursionError, ValueError) as error:
        raise source.error("JSON is nested too deeply, or a number is too long.", at) from error


def _document(source: Source, lines: Iterable[str]) -> Table:
    with collector_paused():
        document = _parse(source, whole_text(source, lines, MAX_JSON, "Use JSON Lines."), 1)
    source.unit = "item"
    return document_table(source, document)


def document_table(source: Source, document: Any) -> Table:
    items = _items(source, document)
    if not (items and all(isinstance(item, list) for item in items)):
        return objects_table(source, enumerate(items, 1))
    if all(len(item) == 2 and isinstance(item[1], dict) for item in items):
        # As spaCy's examples are: a text, and what is known about it.
        return objects_table(source, enumerate(({"text": a, **b} for a, b in items), 1))
    if not any(isinstance(cell, list | dict) for item in items for cell in item):
        return grid_table(source, enumerate(([*map(as_text, item)] for item in items), 1))
    header = [cell if isinstance(cell, str) else "" for cell in items[0]]
    named = all(header) and HeaderNames(source.options).score(header) > 0
    width = max(map(len, items))
    columns = unique_names(((header if named else []) + [""] * width)[:width])
    rows = ((at, item + [None] * (width - len(item))) for at, item in enumerate(items, 1))
    return Table(columns, islice(rows, int(named), None), named=named)


def _items(source: Source, document: Any) -> list[Any]:
    """The rows of a document: a list, a list inside a wrapper, or the layouts of pandas."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    for key in _WRAPPERS:
        if key in document and "text" not in document:
            return _items(source, document[key])
    values = list(document.values())
    lists = {
        key: value
        for key, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    of_lists = all(
        isinstance(value, list) and value and isinstance(value[0], list) for value in values
    )
    if of_lists and not HeaderNames(source.options).score(list(document)):
        lists = dict(document)  # Splits of [text, label] pairs, and not columns of lists.
    if len(lists) > 1:
        raise source.error(f"holds several lists of rows ({', '.join(lists)}). Save one alone.")
    if lists:
        return lists.popitem()[1]
    if _is_texts_by_label(source, document):
        return [{"label": label, "examples": texts} for label, texts in document.items()]
    try:
        if {"columns", "data"} <= document.keys():
            names = document["columns"]
            return [dict(zip(names, row, strict=True)) for row in document["data"]]
        if all(isinstance(value, list) for value in values):
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    except (TypeError, ValueError) as error:
        raise source.error("its columns are not lists of one length.") from error
    if not all(isinstance(value, dict) for value in values):
        return [document]
    keys = dict.fromkeys(chain.from_iterable(values))
    if all(key.isdigit() for key in keys):
        return [{name: column.get(key) for name, column in document.items()} for key in keys]
    names = set(map(name_key, keys))
    if names & LISTS_OF_TEXTS and names.isdisjoint(LABEL_NAMES):
        return [{"label": label, **entry} for label, entry in document.items()]
    return values


def _is_texts_by_label(source: Source, document: dict[str, Any]) -> bool:
    """Whether this is {"greeting": ["hi", ...], ...}, and not columns of which one has labels."""
    lists = document.values()
    if not all(isinstance(v, list) and all(isinstance(item, str) for item in v) for v in lists):
        return False
    if len(lists) < 2 or HeaderNames(source.options).score(list(document)) == 2:
        return False
    if len(set(map(len, lists))) > 1:
        return "text" not in document
    named = HeaderNames(source.options).score(list(document))
    return not named and all(len(set(texts)) == len(texts) > 0 for texts in lists)


def objects_table(source: Source, items: Iterable[Item]) -> Table:
    """A table whose columns grow as new keys turn up."""
    columns: list[str] = []
    known: set[str] = set()

    def rows() -> Iterator[Row]:
        for at, item in items:
            if isinstance(item, str):
                item = {"text": item}
            if not isinstance(item, dict):
                raise source.error(f"expected a JSON object, not {show(item)}.", at)
            if not known.issuperset(item):
                columns.extend(key for key in item if key not in known)
                known.update(item)
                if len(columns) > MAX_COLUMNS:
                    raise source.error(f"more than the limit of {MAX_COLUMNS:,} keys.", at)
            yield at, list(map(item.get, columns))

    table = Table(columns, rows())
    for cells in table.sample:
        cells += [None] * (len(columns) - len(cells))
    return table
