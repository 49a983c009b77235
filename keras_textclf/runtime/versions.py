"""TF Serving's layout: one numbered folder for each version of a model."""

from pathlib import Path

from keras_textclf.errors import InputError


def is_version(folder: Path) -> bool:
    return folder.name.isascii() and folder.name.isdigit()


def _numbers(base: Path) -> list[int]:
    return sorted(int(entry.name) for entry in base.iterdir() if is_version(entry))


def newest_version(folder: Path) -> Path:
    numbers = [] if (folder / "saved_model.pb").exists() else _numbers(folder)
    return folder / str(numbers[-1]) if numbers else folder


def check_free(version: Path) -> None:
    if version.exists() and (not version.is_dir() or any(version.iterdir())):
        raise InputError(
            f"{version} exists, and TF Serving does not reload a version. "
            f"Export to {version.parent} for the next number."
        )


def publish(draft: Path, target: Path) -> Path:
    """Rename a finished SavedModel to `target` if that is a number, else to its next version.

    A rename onto a folder that has files fails, so two exports never take one number.
    """
    while True:
        version = target
        if not is_version(target):
            version = target / str(max(_numbers(target), default=0) + 1)
        try:
            return draft.rename(version)
        except OSError:
            if not version.exists():
                raise
            if version is target:
                check_free(version)
                raise
