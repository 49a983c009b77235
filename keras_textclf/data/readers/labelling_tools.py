"""The exports of labelling tools, known by their columns in whichever format they were saved.

A tool's reader names the label column and gives each row a plain label there, or a list of them.
A row that was rejected, skipped, cancelled or never labelled gets None.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from keras_textclf.data.readers.json_files import Item, objects_table
from keras_textclf.data.readers.names import LABEL_NAMES, fold, is_bookkeeping, name_key
from keras_textclf.data.readers.source import Source, flags
from keras_textclf.data.readers.table import FLAGS, Table, as_text

Export = tuple[str | None, Iterable[Item]]  # the label column, where the tool says, and the rows
_ANSWER_KINDS = ("choices", "taxonomy", "rating")  # Label Studio's answers about a whole text


def _label_studio(source: Source, table: Table) -> Export:
    tasks = [(at, task["data"] or {}, _answers(task)) for at, task in _items(source, table)]
    questions = dict.fromkeys(name for *_, answers in tasks for name in answers)
    asked = source.options.get("label_column")
    if not asked and not questions:
        raise source.error("no task of this Label Studio export has been given a choice.")
    if not asked and len(questions) > 1:
        raise source.ask(
            "the tasks answer several questions. Pass "
            f"{' or '.join(flags(label_column=name) for name in questions)}.",
            label_column=next(iter(questions)),
        )
    rows = ((at, data | questions | answers) for at, data, answers in tasks)
    return next(iter(questions), None), rows


def _answers(task: dict[str, Any]) -> dict[str, Any]:
    given = _annotations(task)
    if len(given) == 1:
        return given[0]
    return {question: _majority(given, question) for one in given for question in one}


def _annotations(task: dict[str, Any]) -> list[dict[str, list[Any]]]:
    """The answers of each annotation that counts, by question. Predictions and drafts never do."""
    every = task.get("annotations") or task.get("completions") or []
    done = [one for one in every if not (one.get("was_cancelled") or one.get("skipped"))]
    return [
        {
            result.get("from_name") or "label": chosen
            for result in annotation.get("result") or []
            if (chosen := _chosen(result.get("value") or {}))
        }
        for annotation in [one for one in done if one.get("ground_truth")] or done
    ]


def _chosen(answer: dict[str, Any]) -> list[Any]:
    """The labels in one answer. A path in a taxonomy is one label."""
    if answer.get("start") is not None:  # It is about a span of the text.
        return []
    chosen: Any = next((answer[kind] for kind in _ANSWER_KINDS if answer.get(kind)), [])
    chosen = chosen if isinstance(chosen, list) else [chosen]
    return [" > ".join(item) if isinstance(item, list) else item for item in chosen]


def _majority(annotations: list[dict[str, list[Any]]], question: str) -> list[Any] | None:
    """The answer that was given most often, or None at a tie."""
    answers = [one[question] for one in annotations if question in one]
    votes = Counter(map(frozenset, answers)).most_common(2)
    if not votes or (len(votes) == 2 and votes[0][1] == votes[1][1]):
        return None
    return next(answer for answer in answers if set(answer) == votes[0][0])


def _label_studio_flat(source: Source, table: Table) -> Export:
    """JSON-MIN and CSV, where the answers stand among the columns that were uploaded."""

    def plain(cell: Any) -> Any:
        parsed = _parsed(cell)
        answers = parsed if isinstance(parsed, list) else [parsed]
        if answers and all(isinstance(answer, dict) for answer in answers):
            return [label for answer in answers for label in _chosen(answer)] or cell
        return cell

    def row(item: dict[str, Any]) -> dict[str, Any]:
        if FLAGS.get(as_text(item.get("was_cancelled")).lower()) or not item["annotation_id"]:
            return dict.fromkeys(item)
        return {name: plain(cell) for name, cell in item.items()}

    names = table.columns
    answers = []
    if "id" in names and not table.delimiter:  # JSON-MIN writes the answers between these two.
        answers = names[names.index("id") + 1 : names.index("annotator")]
        answers = [name for name in answers if not is_bookkeeping(name)]
    if len(answers) != 1:
        answers = [name for name in names if name_key(name) in LABEL_NAMES]
    if len(answers) > 1 and not source.options.get("label_column"):
        raise source.ask(
            "cannot tell the annotations from the columns that were uploaded. Pass "
            f"{' or '.join(flags(label_column=name) for name in answers)}.",
            label_column=answers[0],
        )
    return next(iter(answers), None), ((at, row(item)) for at, item in _items(source, table))


def _prodigy(source: Source, table: Table) -> Export:
    if {"label", "accept"}.isdisjoint(table.columns) and not source.options.get("label_column"):
        raise source.ask(
            "the tasks of this Prodigy export have no label or choice. To learn their answers, "
            "accept and reject, pass --label-column answer.",
            label_column="answer",
        )
    tasks = [
        (at, {**task, "answer": None} if fold(as_text(task["answer"])) == "ignore" else task)
        for at, task in _items(source, table)
    ]
    questions = {fold(as_text(task.get("label"))) for _, task in tasks}
    several = any(len(_parsed(task.get("accept")) or ()) > 1 for _, task in tasks)

    def label(task: dict[str, Any]) -> Any:
        answer = fold(as_text(task["answer"]))
        chosen = _parsed(task.get("accept"))
        if isinstance(chosen, list):
            return chosen if answer == "accept" and (chosen or several) else None
        # A no says what a text is only where every text was asked the same question.
        if answer == "reject" and len(questions) == 1 and task.get("label"):
            return _opposite(task["label"])
        return task.get("label") if answer == "accept" else None

    return "label", ((at, {**task, "label": label(task)}) for at, task in tasks)


def _spacy(source: Source, table: Table, column: str = "cats") -> Export:
    def label(cats: dict[str, Any] | None) -> Any:
        scores = {name: float(score) for name, score in (cats or {}).items() if as_text(score)}
        if true := [name for name, score in scores.items() if score >= 0.5]:
            return true
        if not cats or len(scores) < len(cats):  # A missing score is no "no".
            return None
        return [_opposite(*cats)] if len(known) == 1 == len(cats) else []

    known = {name for cats in table.cells(column) for name in _parsed(cats)}
    items = _items(source, table)
    return column, ((at, {**item, column: label(_parsed(item[column]))}) for at, item in items)


def _doccano(source: Source, table: Table) -> Export:
    column = next(name for name in ("label", "labels", "cats") if name in table.columns)

    def label(cell: Any) -> Any:
        if isinstance(cell, str) and "#" in cell and not source.options.get("label_separator"):
            return parts if all(parts := cell.split("#")) else cell  # "C#" is one label.
        return None if cell == [] else cell

    return column, ((at, {**row, column: label(row[column])}) for at, row in _items(source, table))


def _early_doccano(source: Source, table: Table) -> Export:
    """Up to version 1.2, with the numbers of labels and not their names."""

    def label(annotations: list[dict[str, Any]] | None) -> Any:
        return [one["label"] for one in annotations or () if "start_offset" not in one] or None

    items = _items(source, table)
    return "label", ((at, {**item, "label": label(item["annotations"])}) for at, item in items)


def _opposite(label: Any) -> str:
    return f"not_{label}"


def _parsed(cell: Any) -> Any:
    """A cell, or the object or list that it spells in JSON."""
    if isinstance(cell, str) and cell[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def _items(source: Source, table: Table) -> Iterator[Item]:
    for at, cells in table.rows:
        if len(cells) > len(table.columns):
            raise source.error("too many cells. Put quotes around the text.", at)
        yield at, dict(zip(table.columns, cells, strict=False))


def _holds(column: str, test: Callable[[Any], bool]) -> Callable[[Table], bool]:
    return lambda table: bool(cells := table.cells(column)) and all(map(test, cells))


def _is_object(cell: Any) -> bool:
    return isinstance(_parsed(cell), dict)


def _is_flags(cell: Any) -> bool:
    return isinstance(cell, dict) and all(value in (0, 1) for value in cell.values())


def _is_answer(cell: Any) -> bool:
    return as_text(cell).strip().lower() in ("accept", "reject", "ignore")


class Tool(NamedTuple):
    name: str
    columns: str  # The export has all of these; "a|b" is either.
    read: Callable[[Source, Table], Export]
    fits: Callable[[Table], bool] = lambda table: True


TOOLS = (
    Tool(
        "Label Studio",
        "data annotations|completions",
        _label_studio,
        _holds("data", lambda cell: isinstance(cell, dict)),
    ),
    Tool("Label Studio", "annotator annotation_id lead_time", _label_studio_flat),
    Tool(
        "Prodigy",
        "answer label|accept|_input_hash|_view_id",
        _prodigy,
        _holds("answer", _is_answer),
    ),
    Tool("spaCy", "cats", _spacy, _holds("cats", _is_object)),
    Tool("spaCy", "labels", partial(_spacy, column="labels"), _holds("labels", _is_flags)),
    Tool("doccano", "id text|data label|labels|cats Comments|annotation_approver", _doccano),
    Tool("doccano", "id text annotations annotation_approver", _early_doccano),
    Tool(
        "doccano",
        "id text|data label",
        _doccano,
        _holds("label", lambda cell: isinstance(cell, list) and len(cell) <= 1),
    ),
)


def read_export(source: Source, table: Table) -> Table:
    """The table of a tool's export, made plain. Any other table comes back as it is."""
    present = set(table.columns)
    for tool in TOOLS:
        needed = (names.split("|") for names in tool.columns.split())
        if all(map(present.intersection, needed)) and tool.fits(table):
            break
    else:
        return table
    label = None

    def rows() -> Iterator[Item]:
        nonlocal label
        with source.expecting(f"a {tool.name} export"):
            label, items = tool.read(source, table)
            yield from items

    plain = objects_table(source, rows())
    plain.tool, plain.label = tool.name, label
    return plain
