"""Formats with no columns of their own: plain lines, fastText lines and a folder per label."""

import re
from collections.abc import Iterator
from pathlib import Path

from keras_textclf.data.readers.limits import MAX_CELL
from keras_textclf.data.readers.source import Source, is_clutter, show_all
from keras_textclf.data.readers.table import Row, Table

# fastText's own scripts leave the comma of a CSV file after the label.
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+?)(?:\s*,)?(?:\s+|$)")
_SPLITS = {"train", "test", "dev", "val", "valid", "validation"}


def read_lines(lines: Iterator[str]) -> Table:
    return Table(["text"], enumerate(([line.rstrip("\r\n")] for line in lines), 1))


def read_fasttext(lines: Iterator[str]) -> Table:
    def rows() -> Iterator[Row]:
        for at, line in enumerate(lines, 1):
            if line.strip():
                parts = FASTTEXT_LABEL.split(line.rstrip("\r\n"))
                text, labels = "".join(parts[::2]), parts[1::2]
                if not parts[-1] or not parts[0].strip():
                    text = text.lstrip() if parts[-1] else text.rstrip()
                yield at, [text, labels if len(labels) > 1 else next(iter(labels), None)]

    return Table(["text", "label"], rows())


def read_folder(source: Source, labelled: bool) -> Table:
    """Each file is a text, and the top folder that holds it is its label."""
    source.unit = "file"
    root = source.path

    def visible(folder: Path) -> list[Path]:
        try:
            return sorted(path for path in folder.iterdir() if not is_clutter(Path(path.name)))
        except OSError as error:
            raise source.error(f"cannot list {folder}: {error.strerror}.") from error

    def files(path: Path) -> Iterator[Path]:
        if path.is_dir():
            for child in visible(path):
                yield from files(child)
        else:
            yield path

    entries = visible(root)
    folders = [path for path in entries if path.is_dir()]
    if labelled:
        if not folders or (len(folders) > 1 and {path.name for path in folders} <= _SPLITS):
            raise source.error("expected a folder per label inside. Name such a folder, or a file.")
        if loose := [path.name for path in entries if not path.is_dir()]:
            source.note(f"Files outside the label folders are not read: {show_all(loose)}.")

    def rows() -> Iterator[list[str | None]]:
        for entry in folders if labelled else entries:
            label = entry.name if entry.is_dir() else None
            for path in files(entry):
                yield [path.relative_to(root).as_posix(), _whole(source, path), label]

    return Table(["file", "text", "label"], enumerate(rows(), 1))


def _whole(folder: Source, path: Path) -> str:
    source, text = Source(path, folder.options), ""
    for line in source.lines(MAX_CELL):
        text += line
        if len(text) > MAX_CELL:
            raise source.error(f"longer than the limit of {MAX_CELL:,} characters.")
    return text.replace("\r\n", "\n").rstrip("\n")
