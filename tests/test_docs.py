"""Every Python block and every `textclf` shell block in the manual runs, page by page."""

import io
import re
import shlex
import shutil
from pathlib import Path

import pytest

import keras_textclf as ktc
from keras_textclf.cli.main import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def named(pages):
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@pytest.fixture
def tickets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(Path(ktc.__file__).parent / "cli" / "demo_messages.csv", "tickets.csv")
    return ktc.read_dataset("tickets.csv")


@named([page for page in PAGES if blocks(page, "python")])
def test_python_examples_run(page, tickets):
    names = {"ktc": ktc, "texts": tickets.texts[::3], "labels": tickets.labels[::3]}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [line for line in lines if re.match(r"(echo .* \| )?textclf ", line)]


@named([page for page in PAGES if commands(page)])
def test_commands_run(page, tickets, monkeypatch):
    for line in commands(page):
        before, _, command = line.rpartition("textclf ")
        typed = "".join(shlex.split(before)[1:2]).encode()
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(typed)))
        assert run(shlex.split(command, comments=True)) == 0, line


@named(PAGES)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
