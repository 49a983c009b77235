"""Results go to standard output, progress to standard error, the frameworks' noise nowhere."""

import io
import json
import logging
import os
import sys
import warnings
from contextlib import AbstractContextManager, redirect_stdout
from typing import Any

import click

from keras_textclf.errors import UselessModelWarning
from keras_textclf.evaluation.terminal import printable

#: How all output is written. The error handler is for lone surrogates, which JSON files can hold.
UTF8: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace"}


def debugging() -> bool:
    return os.environ.get("TEXTCLF_DEBUG", "0") not in ("", "0")


def take_over_streams() -> None:
    """Set up this process's output, for the rest of its life."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(**UTF8)
    if debugging() or sys.stderr is None:
        return
    # C++ code logs straight to descriptor 2, partly before it reads any setting. So Python
    # writes to a copy of that descriptor, and the original leads nowhere.
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, **UTF8)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    logging.disable()


def show_own_warnings() -> None:
    """Print this package's warnings as notes, and drop those of other packages."""
    if not debugging():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("default", category=UserWarning, module=r"keras_textclf\.")
        # A command that trains fails with this one, once the model is saved.
        warnings.filterwarnings("ignore", category=UselessModelWarning)
        warnings.showwarning = lambda message, *where, **how: say(f"Note: {printable(message)}")


def progress() -> AbstractContextManager[Any]:
    """Inside this, what the library prints goes to standard error."""
    return redirect_stdout(sys.stderr)


def say(message: object) -> None:
    click.echo("\n".join(map(printable, str(message).split("\n"))), err=True)


def say_error(message: str) -> None:
    say(f"Error: {printable(message)}")


def show(result: Any, as_json: bool = False) -> None:
    """Print a result as text, or its `to_dict()` as one line of JSON."""
    click.echo(json.dumps(result.to_dict(), ensure_ascii=False) if as_json else str(result))
