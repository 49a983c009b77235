"""A folder per label with a file per text, or a file per label with a text on each line."""

import re
from collections.abc import Iterator
from pathlib import Path

from keras_textclf.data.limits import MAX_CELL
from keras_textclf.data.readers.source import COMPRESSED, Source, is_clutter, show_all, whole_text
from keras_textclf.data.readers.table import Row, Table

_SPLITS = {"train", "test", "dev", "val", "valid", "validation"}
_ABOUT = re.compile(r"readme|licen[sc]e|copying|\.(md|py)$", re.IGNORECASE)
_TABLE = re.compile(r"\.([ct]sv|jsonl?|parquet|xlsx?|ya?ml)\b", re.IGNORECASE)
_MOST_NUMBERED = 20  # More files than this, told apart by a number, are documents.
_NO_LABELS = (
    "expected a folder per label inside, or a file per label with a text on each line. "
    "Name such a folder, or a file."
)


def read_folder(source: Source, labelled: bool) -> Table:
    """Each file is a text, and the top folder that holds it is its label."""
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
        if not folders:
            return _read_label_files(source, entries)
        if len(folders) > 1 and {path.name for path in folders} <= _SPLITS:
            raise source.error(_NO_LABELS)
        if loose := [path.name for path in entries if not path.is_dir()]:
            source.note(f"Files outside the label folders are not read: {show_all(loose)}.")
    source.unit = "file"

    def rows() -> Iterator[list[str | None]]:
        for entry in folders if labelled else entries:
            label = entry.name if entry.is_dir() else None
            for path in files(entry):
                file = Source(path, source.options)
                text = whole_text(file, file.lines(MAX_CELL), MAX_CELL)
                name = path.relative_to(root).as_posix()
                yield [name, text.replace("\r\n", "\n").rstrip("\n"), label]

    return Table(["file", "text", "label"], enumerate(rows(), 1))


def _read_label_files(source: Source, paths: list[Path]) -> Table:
    if about := [path.name for path in paths if _ABOUT.search(path.name)]:
        source.note(f"These files are not read: {show_all(about)}.")
        paths = [path for path in paths if path.name not in about]
    if len(paths) < 2 or any(_TABLE.search(path.name) for path in paths):
        raise source.error(_NO_LABELS)
    labels = _differences(paths)
    words = {word for label in labels for word in re.split(r"[\W_]", label.lower())}
    numbered = sum(label[-1:].isdigit() for label in labels)
    if "" in labels or words & _SPLITS or numbered > _MOST_NUMBERED:
        raise source.error(_NO_LABELS)

    def rows() -> Iterator[Row]:
        count = 0
        for path, label in zip(paths, labels, strict=True):
            for at, line in enumerate(Source(path, source.options).lines(), 1):
                if line.strip():
                    count += 1
                    yield at, [line.rstrip("\r\n"), label]
        if count < 2 * len(paths):  # A text in each file, and no label anywhere.
            raise source.error(_NO_LABELS)

    return Table(["text", "label"], rows())


def _differences(paths: list[Path]) -> list[str]:
    """The words in which names differ: "pos" and "neg", of "reviews.pos" and "reviews.neg"."""
    names = (path.stem if path.suffix.lower() in COMPRESSED else path.name for path in paths)
    parts = [re.split(r"([._])", re.sub(r"(?i)\.txt$", "", name)) for name in names]
    for end in (0, -1):
        while all(parts) and len({words[end] for words in parts}) == 1:
            for words in parts:
                del words[end]
    return ["".join(words) for words in parts]
