"""Writing that leaves either the whole new file or the earlier one."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keras_textclf.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def staged(target: PathLike) -> Iterator[Path]:
    """A scratch path with the target's name, on the target's file system, removed on exit."""
    target = Path(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder:
        yield Path(folder) / target.name


def flush(path: Path) -> None:
    """Force a file, or every file in a folder, onto the disk."""
    for file in [path, *path.rglob("*")]:
        if file.is_file():
            with file.open("r+b") as handle:
                os.fsync(handle.fileno())


@contextmanager
def atomic(target: PathLike) -> Iterator[Path]:
    """A path to write to, which replaces `target` only if the block succeeds.

    A file that is replaced keeps its permissions, and a link keeps leading to it.
    """
    name, target = Path(target).name, Path(target).resolve()
    with staged(target.with_name(name)) as draft:
        yield draft
        flush(draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def check_not_input(target: PathLike, *inputs: PathLike | None) -> None:
    """Refuse to replace a file that is being read, or one inside a folder that is."""
    written = Path(target).expanduser()
    if not written.is_file():
        return
    for given in filter(None, inputs):
        source = Path(given).expanduser()
        if source.exists() and any(map(source.samefile, [written, *written.resolve().parents])):
            raise InputError(f"Writing {target} would replace {given}, which is being read.")


def check_writable(target: PathLike) -> None:
    """Fail now if a file could not be written at `target` later."""
    if Path(target).is_dir():
        raise InputError(f"Cannot write {target}: it is a folder.")
    try:
        with staged(target) as draft:
            draft.touch()
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from error
