"""What the program that imports the package sees of it, and what it must not."""

import ast
import inspect
import mmap
import platform
import random
from pathlib import Path

import keras
import pytest

import keras_textclf as ktc
from keras_textclf.models import get_builder, model_names
from tests.samples import build_tiny, run_python, tickets

IMPORT_AND_BUILD = """
import ctypes, os, keras
before, opened, library = dict(os.environ), [], ctypes.CDLL
ctypes.CDLL = lambda name, *rest, **more: opened.append(name) or library(name, *rest, **more)
import keras_textclf as ktc
model = ktc.build_textcnn(["a b", "c"], [0, 1])
model.predict("a")
print(None in opened, [name for name in os.environ if name not in before and "TF_CPU" in name])

import multiprocessing
def predict(queue):
    try:
        model.predict("a")
    except RuntimeError as error:
        queue.put(str(error))
fork = multiprocessing.get_context("fork")
queue = fork.Queue()
fork.Process(target=predict, args=[queue], daemon=True).start()
print(queue.get(timeout=30))
"""


def test_the_allocator_is_left_alone_and_a_forked_child_fails_at_once():
    touched, error = run_python(IMPORT_AND_BUILD).splitlines()
    assert touched == "False []"
    assert "forked" in error and "spawn" in error


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is glibc's allocator")
def test_fit_returns_freed_memory_before_it_trains():
    def resident_megabytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE >> 20

    model, during = build_tiny("fasttext", *tickets()), []
    # Each block that stays pins the freed ones around it.
    blocks = [b"x" * 50_000 for _ in range(6000)][::20]
    before = resident_megabytes()
    watch = keras.callbacks.LambdaCallback(
        on_train_begin=lambda _: during.append(resident_megabytes())
    )
    model.fit(epochs=1, validation_split=0, verbose=0, callbacks=[watch])
    assert during[0] < before - 100
    del blocks


@pytest.mark.parametrize("name", model_names())
def test_building_leaves_the_global_generator_alone(name, monkeypatch):
    first = build_tiny(name, *tickets(), seed=3).get_weights()  # Imports may draw from it.
    monkeypatch.delattr(random, "seed")
    state = random.getstate()
    second = build_tiny(name, *tickets(), seed=3).get_weights()
    assert random.getstate() == state
    assert all((a == b).all() for a, b in zip(first, second, strict=True))


def test_an_editor_sees_every_public_name():
    tree = ast.parse(Path(ktc.__file__).read_text("utf-8"))
    typed = {alias.asname for alias in ast.walk(tree) if isinstance(alias, ast.alias)}
    assert set(ktc.__all__) <= typed


@pytest.mark.parametrize("name", model_names())
def test_help_explains_every_option_and_gives_an_example(name):
    build = get_builder(name)
    parameters = inspect.signature(build).parameters
    assert {"texts", "max_length", "seed"} <= set(parameters) and "options" not in parameters
    lines = [line.strip() for line in build.__doc__.splitlines()]
    for option in parameters:
        assert any(line.startswith(f"{option}: ") for line in lines), option
    assert f"ktc.build_{name}(" in build.__doc__.partition("Example:")[2]
