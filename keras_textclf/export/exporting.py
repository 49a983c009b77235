"""One export from start to end: write it aside, check it, then move it into place."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import keras

from keras_textclf.backend.cluster import writes
from keras_textclf.core.saving import StoredNetwork
from keras_textclf.errors import ExportError, InputError, require
from keras_textclf.export.check import check_export
from keras_textclf.files import PathLike, atomic, check_writable, flush, staged
from keras_textclf.runtime.exported import ExportedModel
from keras_textclf.runtime.exports import load_export
from keras_textclf.runtime.formats import SUFFIXES, format_for
from keras_textclf.runtime.versions import check_free, is_version, publish

_LARGEST_FILE = 2**31
_CHILD = """
import pathlib, sys
from keras_textclf import load_model
from keras_textclf.export.exporting import write_export

write_export(load_model(sys.argv[1]), pathlib.Path(sys.argv[2]), sys.argv[3] == "True")
"""


def export_model(
    model: StoredNetwork,
    path: PathLike,
    format: str | None = None,
    quantize: bool = False,
    sample: Sequence[str] = (),
    approve: Callable[[ExportedModel], None] = lambda exported: None,
) -> Path:
    """The export is checked on awkward texts and on `sample`. `approve` sees it reloaded, and may
    raise to keep it from being published."""
    path = Path(path)
    is_file = bool(format_for(path, format).suffix)
    if quantize and not is_file:
        raise InputError(f"A SavedModel cannot be int8; export to a path that ends in {SUFFIXES}.")
    if model.takes_ids:
        raise InputError(
            "A model built with vocab_size= has no tokenizer, so it cannot be exported."
        )
    if is_file and 4 * model.count_params() >= _LARGEST_FILE:
        raise InputError("The weights take over 2 GB, which only a SavedModel can hold.")
    if is_file and any(layer.compute_dtype != "float32" for layer in model.layers):
        raise InputError(
            f"{path.name} must be float32, and the model has mixed precision. Build it again "
            "without that policy, and copy its weights with set_weights."
        )
    model.check_finite()
    if not writes():
        return path

    def make(draft: Path) -> None:
        write_export(model, draft, quantize)
        exported = load_export(draft)
        check_export(model, exported, quantize, sample)
        approve(exported)

    if is_file:
        check_writable(path)
        with atomic(path) as draft:
            make(draft)
        return path
    if is_version(path):
        check_free(path)
    with staged(path if is_version(path) else path / "next") as draft:
        make(draft)
        flush(draft)
        return publish(draft, path)


def write_export(model: StoredNetwork, path: Path, quantize: bool) -> None:
    """Write an export, unchecked. Another backend hands the model to a TensorFlow process."""
    if keras.backend.backend() == "tensorflow":
        format = format_for(path)
        writer = require(f"{__package__}.formats.{format.name}", format.extra)
        writer.write(model, path, quantize)
    else:
        _write_elsewhere(model, path, quantize)


def _write_elsewhere(model: StoredNetwork, path: Path, quantize: bool) -> None:
    with staged(path.with_name("model.keras")) as saved:
        model.save(saved)
        child = subprocess.run(
            [sys.executable, "-c", _CHILD, saved, path, str(quantize)],
            env={**os.environ, "KERAS_BACKEND": "tensorflow"},
            capture_output=True,
            text=True,
        )
    if child.returncode:
        reason = child.stderr.strip().rpartition("\n")[2]
        raise ExportError(f"Exporting, which runs on TensorFlow, failed: {reason}")
