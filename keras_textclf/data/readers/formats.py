"""Which reader a file gets: by `--format`, by its extension, or by how it starts."""

import re

from keras_textclf.data.limits import MAX_JSON, MAX_LINE
from keras_textclf.data.readers import binary_files, plain_files
from keras_textclf.data.readers.delimited import (
    DELIMITERS,
    certain_delimiters,
    given_delimiter,
    gives_labels,
    read_delimited,
    refuse_other_delimiter,
    sample_rows,
)
from keras_textclf.data.readers.folders import read_folder
from keras_textclf.data.readers.frames import read_frame
from keras_textclf.data.readers.json_files import read_json
from keras_textclf.data.readers.labelling_tools import read_export
from keras_textclf.data.readers.names import HeaderNames
from keras_textclf.data.readers.nested import with_inner_columns
from keras_textclf.data.readers.rasa import read_rasa
from keras_textclf.data.readers.source import COMPRESSED, Source, peek
from keras_textclf.data.readers.table import Table

_EXTENSIONS = {
    **{f".{name}": name for name in ("csv", "tsv", "json", "jsonl", "parquet")},
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "xlsx"),
    ".tab": "tsv",
    ".ndjson": "jsonl",
    ".pq": "parquet",
    ".yml": "rasa",
    ".yaml": "rasa",
}
_JSON_START = re.compile(r'\s*(\[\s*$|\[?\s*\{\s*("[^"]*"\s*:|$))')


def open_table(source: Source, *, labelled: bool) -> Table:
    """Start reading. Only a file that needs no labels can be plain lines."""
    table = read_frame(source) if source.in_memory else _read_file(source, labelled)
    return with_inner_columns(source, read_export(source, table) if labelled else table, labelled)


def _read_file(source: Source, labelled: bool) -> Table:
    path = source.path
    format = source.options.get("format")
    if format == "folder" or (not source.is_stdin and path.is_dir()):
        return read_folder(source, labelled)
    if path.suffix.lower() in COMPRESSED:
        path = path.with_suffix("")
    format = format or _EXTENSIONS.get(path.suffix.lower())
    if format == "parquet":
        return binary_files.read_parquet(source)
    if format == "xlsx":
        return binary_files.read_workbook(source)

    lines = source.lines(MAX_JSON if format == "json" else MAX_LINE)
    if format in (None, "csv", "tsv"):
        head, lines = peek(lines, len)
        format = format or _format_of(source, head, labelled)
        if format in ("csv", "tsv") and _is_label_text(source, head, labelled):
            format = "label-text"
    if format == "rasa":
        return read_rasa(source, lines)
    if format == "label-text":
        return plain_files.read_label_text(source, lines)
    if format == "lines":
        return plain_files.read_lines(lines)
    if format == "fasttext":
        return plain_files.read_fasttext(lines)
    if format in ("json", "jsonl"):
        return read_json(source, lines)
    return read_delimited(source, lines, "," if format == "csv" else "\t")


def _is_label_text(source: Source, head: list[str], labelled: bool) -> bool:
    """Whether what was taken for a table has only a space between each label and its text."""
    if delimiter := given_delimiter(source):
        # Texts that are not quoted fall into any number of cells.
        return delimiter == " " and len(set(map(len, sample_rows(head, " ")))) > 1
    if not labelled or certain_delimiters(source, head):
        return False
    if any(gives_labels(head, mark) for mark in DELIMITERS):
        return False
    if plain_files.label_position(head):
        return True
    refuse_other_delimiter(source, head)
    return False


def _format_of(source: Source, head: list[str], labelled: bool) -> str:
    first = next((line for line in head if line.strip()), "")
    if _JSON_START.match(first):
        return "jsonl"
    if any(line.rstrip() == "nlu:" for line in head):
        return "rasa"
    if plain_files.FASTTEXT_LABEL.search(first):
        return "fasttext"
    options = source.options
    if labelled or options.get("delimiter") or options.get("header") or options.get("text_column"):
        return "tsv"
    # Commas do not make a table of plain lines. It takes a header, and rows that fit it.
    names = HeaderNames(options)
    for delimiter in DELIMITERS:
        header, *rows = sample_rows(head, delimiter) or [[]]
        score = names.score(header) if len(header) > 1 else 0
        fits = bool(rows) and all(len(cells) == len(header) for cells in rows[:20])
        if score == 2 or (score and fits and not any(cell[:1] == " " for cell in header)):
            source.note("Read as a table with a header; --format lines makes each line a text.")
            return "tsv"
    return "lines"
