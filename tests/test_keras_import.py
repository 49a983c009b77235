"""A backend that cannot start is an ImportError of one line, whatever it raised."""

import gc
import os
import subprocess
import sys
from pathlib import Path

import keras
import pytest

from keras_textclf.keras_import import import_keras

PROGRAM = """
from keras_textclf.keras_import import import_keras
try:
    import_keras()
except ImportError as error:
    assert error.__cause__
    print(error)
"""


def complaint(backend, folder):
    """What a new process is told, with the modules in `folder` in place of the installed ones."""
    path = os.pathsep.join([str(folder), str(Path(__file__).parents[1])])
    child = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        env={**os.environ, "KERAS_BACKEND": backend, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stderr[-3000:]
    (line,) = child.stdout.splitlines()
    return line


def test_a_working_backend_gives_keras():
    assert import_keras() is keras


@pytest.mark.parametrize("collecting", [False, True])
def test_the_garbage_collector_is_left_as_it_was(collecting):
    (gc.enable if collecting else gc.disable)()
    try:
        import_keras()
        assert gc.isenabled() == collecting and not gc.get_freeze_count()
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("backend", "kind"),
    [("tensorflow", "AttributeError"), ("jax", "RuntimeError"), ("torch", "OSError")],
)
def test_a_broken_backend_is_named_with_its_reason(backend, kind, tmp_path):
    (tmp_path / f"{backend}.py").write_text(f"raise {kind}('wrong\\n  NumPy')")
    line = complaint(backend, tmp_path)
    assert line.startswith(f"{backend} failed to import ({kind}: wrong NumPy).")


def test_a_missing_backend_names_its_extra(tmp_path):
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    line = complaint("torch", tmp_path)
    assert line.endswith("pip install 'keras_textclf[torch]'")


def test_an_unknown_backend_lists_the_known_ones(tmp_path):
    line = complaint("pytorch", tmp_path)
    assert "'pytorch' is not supported" in line and "tensorflow, jax, torch" in line


def test_a_backend_that_only_keras_supports_is_refused(monkeypatch):
    monkeypatch.setattr(keras.backend, "backend", lambda: "numpy")
    with pytest.raises(ImportError, match="'numpy' is not supported"):
        import_keras()
