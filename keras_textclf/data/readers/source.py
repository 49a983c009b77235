"""Opening a file or standard input, and telling the user about places in it."""

import io
import json
import lzma
import os
import re
import shlex
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

from keras_textclf.data.limits import MAX_LINE
from keras_textclf.data.readers.options import ReadOptions, as_list
from keras_textclf.errors import InputError

COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")
_SAMPLE_BYTES = 1 << 16


class NeedsOption(InputError):
    """An error that an option settles."""

    cause: str  # the message without the file's name
    settled_by: dict[str, Any]  # the first choice that the message offers


class Source:
    """One reading of a file or of a table in memory: its options, and the notes gathered."""

    def __init__(self, data: Any, options: ReadOptions) -> None:
        self.data = data
        self.in_memory = not isinstance(data, str | os.PathLike)
        self.name = type(data).__name__ if self.in_memory else os.fspath(data)
        self.path = Path(self.name).expanduser()
        self.is_stdin = self.name == "-"
        if self.is_stdin:
            self.name = "standard input"
        self.options = options
        self.unit = "line"  # what positions count
        self._counts: Counter[str] = Counter()
        self._first: dict[str, int | None] = {}

    def error(self, cause: str, at: int | None = None) -> InputError:
        return InputError(self._message(cause, at))

    def ask(self, cause: str, at: int | None = None, **settled_by: Any) -> NeedsOption:
        """An error whose message offers these options."""
        error = NeedsOption(self._message(cause, at))
        error.cause = cause if at is None else f"{self.unit} {at}: {cause}"
        error.settled_by = settled_by
        return error

    def _message(self, cause: str, at: int | None) -> str:
        place = self.name if at is None else f"{self.name}, {self.unit} {at}"
        if self.in_memory and (flag := re.search(r"--([a-z-]+)", cause)):
            cause += f" In Python, call read_dataset(data, {flag[1].replace('-', '_')}=...)"
            cause += ", or pass the column itself." if flag[1].endswith("column") else "."
        return f"{place}: {cause}"

    @contextmanager
    def expecting(self, what: str) -> Iterator[None]:
        """Turn the failures of code that takes a layout for granted into a message."""
        try:
            yield
        except InputError:
            raise
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise self.error(f"it looks like {what}, but is not one: {error!r}.") from error

    def note(self, message: str, at: int | None = None) -> None:
        """Remember something to tell the user. The same message at many rows is one note."""
        self._counts[message] += 1
        self._first.setdefault(message, at)

    @property
    def notes(self) -> list[str]:
        notes = []
        for message, at in self._first.items():
            others = self._counts[message] - 1
            place = f"{self.unit} {at}" + (f" and {others:,} more" if others else "")
            notes.append(message if at is None else f"{place.capitalize()}: {message}")
        return notes

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """The decompressed bytes."""
        from xopen import xopen

        try:
            if self.path.suffix.lower() == ".zip":
                with zipfile.ZipFile(self.path) as archive, self._only_member(archive) as member:
                    yield member
            elif self.is_stdin:
                yield xopen(sys.stdin.buffer, "rb", threads=0)
            else:
                with (
                    self.path.open("rb", _SAMPLE_BYTES) as file,
                    xopen(file, "rb", threads=0) as stream,
                ):
                    yield stream
        except Exception as error:
            # Each optional decompressor (isal, zlib-ng, zstd) has an error class of its own.
            damage = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
            optional = type(error).__name__ in ("IsalError", "error", "ZstdError")
            if not (optional or isinstance(error, damage)):
                raise
            reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
            raise self.error(f"cannot be read: {reason}.") from error

    def _only_member(self, archive: zipfile.ZipFile) -> IO[bytes]:
        files = [item for item in archive.infolist() if not item.is_dir()]
        files = [item for item in files if not is_clutter(Path(item.filename))]
        if len(files) != 1 or files[0].flag_bits & 1:
            raise self.error("a zip archive must hold one file and no password. Unpack it first.")
        return archive.open(files[0])

    def lines(self, limit: int = MAX_LINE) -> Iterator[str]:
        """The decoded lines with their line ends, and without a byte-order mark."""
        number = 0
        with self.binary() as stream:
            start = _start(stream)
            # Despite its home, this reads any byte-order mark, and says UTF-8 without one.
            encoding = self.options.get("encoding") or json.detect_encoding(start[:4])
            try:
                newline = _newline(start.decode(encoding, "ignore"))
                text = io.TextIOWrapper(stream, encoding, newline=newline)
            except LookupError:
                raise self.error(f"--encoding {encoding} is not a known encoding.") from None
            try:
                for number, line in enumerate(iter(partial(text.readline, limit + 1), ""), 1):
                    if len(line) > limit:
                        raise self.error(f"longer than the limit of {limit:,} characters.", number)
                    yield line if number > 1 else line.removeprefix("\ufeff")
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):
                    before = error.object[: error.start]
                    number += before.count(b"\n") or before.count(b"\r")
                raise self.ask(
                    f"not valid {encoding}. Name the file's encoding: --encoding gb18030 (Chinese)"
                    ", --encoding cp1252 (Western European), --encoding utf-16-le or another.",
                    number + 1,
                    encoding="gb18030",
                ) from error
            finally:
                if not text.closed:
                    text.detach()  # standard input is not ours to close


def _start(stream: IO[bytes]) -> bytes:
    """Some of the first bytes, which stay unread."""
    if hasattr(stream, "peek"):
        return stream.peek(_SAMPLE_BYTES)
    start = stream.read(_SAMPLE_BYTES)
    stream.seek(-len(start), io.SEEK_CUR)
    return start


def _newline(start: str) -> str:
    """How `open` should split lines: at a lone CR only in a file that ends its lines so."""
    feeds, returns = start.count("\n"), len(re.findall(r"\r+(?![\r\n])", start))
    if not feeds or returns > 4 * feeds or (returns > feeds and start.endswith("\r")):
        return ""
    return "\n"


def whole_text(source: Source, lines: Iterable[str], limit: int, advice: str = "") -> str:
    text = ""
    for line in lines:
        if len(text) + len(line) > limit:
            raise source.error(f"longer than the limit of {limit:,} characters. {advice}".strip())
        text += line
    return text


def is_clutter(path: Path) -> bool:
    """Whether a relative path is hidden, or something that a file manager left behind."""
    names = ("__macosx", "thumbs.db", "desktop.ini")
    return any(part.startswith(".") or part.lower() in names for part in path.parts)


def peek[T](items: Iterable[T], size: Callable[[T], int]) -> tuple[list[T], Iterator[T]]:
    """A sample from the start, bounded in count and in total size, and all the items again."""
    items = iter(items)
    head, total = [], 0
    for item in items:
        head.append(item)
        total += size(item)
        if len(head) >= 1000 or total > MAX_LINE // 4:
            break
    return head, chain(head, items)


def flags(**options: Any) -> str:
    """Options as they are typed in a shell."""
    return " ".join(
        f"--{name.replace('_', '-')} {shlex.quote(value) if value.isprintable() else repr(value)}"
        for name, values in options.items()
        for value in as_list(values)
    )


def show(value: object) -> str:
    """A value quoted for a one-line message."""
    shown = repr(value[:41] if isinstance(value, str) else value)
    return shown if len(shown) <= 42 else shown[:40] + "…"


def show_all(values: Iterable[object], most: int = 12) -> str:
    values = list(values)
    return ", ".join(map(show, values[:most])) + (", …" if len(values) > most else "")
