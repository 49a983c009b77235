import csv
import io
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import pytest

from keras_textclf.cli.main import run

TOPICS = {"card": ["card", "pin", "银行卡"], "parcel": ["parcel", "courier", "快递"]}
FILLERS = ["my", "the", "help", "please", "today", "again", "why", "now", "hello", "sorry"]


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture(scope="session")
def textclf():
    """Runs a command in this process, and checks its exit status."""

    def call(*arguments, status=0):
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            result = Result(run(list(map(str, arguments))), out.getvalue(), err.getvalue())
        assert result.status == status, result.err
        return result

    return call


@pytest.fixture
def spawn():
    """Starts a command in a process of its own, which does not outlive the test."""
    children = []

    def start(*arguments, python=(), **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [sys.executable, *python, "-m", "keras_textclf", *map(str, arguments)]
        children.append(subprocess.Popen(command, encoding="utf-8", **pipes, **options))
        return children[-1]

    yield start
    for child in children:
        with child:
            child.kill()


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cli")


@pytest.fixture(scope="session")
def tickets(folder):
    """60 rows whose label only the second text column gives away."""
    with (folder / "tickets.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "it's $ubject", "text", "label"])
        rows = [(f, w, label) for f in FILLERS for label, words in TOPICS.items() for w in words]
        writer.writerows([number, *row] for number, row in enumerate(rows))
    return folder / "tickets.csv"


@pytest.fixture(scope="session")
def trained(textclf, tickets, folder):
    columns = "--text-column", "it's $ubject", "--text-column", "text"
    return textclf("train", tickets, *columns, "--out", folder / "tickets.keras")


@pytest.fixture(scope="session")
def model(trained, folder):
    return folder / "tickets.keras"


@pytest.fixture(scope="session")
def exported(textclf, model, tickets, folder):
    check = "--check", tickets, "--min-score", 1
    return textclf("export", model, "--to", folder / "tickets.tflite", *check)


@pytest.fixture(scope="session")
def lite(exported, folder):
    return folder / "tickets.tflite"
