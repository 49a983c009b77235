"""The package as users install it: outside the checkout, from a wheel and from a git URL."""

import os
import subprocess
import sys
from configparser import ConfigParser
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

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


def test_the_tested_versions_meet_every_requirement():
    """If this fails, run `make constraints`."""
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    tested = {}
    for pin in (Requirement(line) for line in lines if not line.startswith("#")):
        if pin.marker is None or pin.marker.evaluate():
            (exact,) = pin.specifier
            tested[pin.name] = exact.version
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg")
    groups = [setup["options"]["install_requires"], *setup["options.extras_require"].values()]
    for line in filter(None, "\n".join(groups).splitlines()):
        needed = Requirement(line)
        if needed.marker is None or needed.marker.evaluate():
            assert tested[canonicalize_name(needed.name)] in needed.specifier, line
