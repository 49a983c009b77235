"""The package as users install it: outside the checkout, from a wheel and from a git URL."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    child = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert child.returncode == 0, child.stderr[-3000:]
    return child.stdout


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_once_installed(origin, tmp_path):
    source = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        run("git", "clone", ROOT, tmp_path / "clone")
        run(sys.executable, "-m", "build", tmp_path / "clone", "--outdir", tmp_path)
        (source,) = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, source)
    there = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    where = run(sys.executable, "-c", "import keras_textclf as k; print(k.__file__)", **there)
    assert where.startswith(str(site))
    assert "accuracy" in run(site / "bin" / "textclf", "demo", **there).lower()
    assert list(tmp_path.rglob("demo*.tflite")) and list(tmp_path.rglob("saved_model.pb"))
