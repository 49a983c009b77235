"""Writing the model that a command has made."""

from pathlib import Path
from typing import Any

import click

import keras_textclf as ktc
from keras_textclf.cli.console import progress, say


def save_model(model: Any, out: Path, max_size: int | None = None) -> None:
    model.compile()  # A fresh optimizer: the trained one's state is several times the model's size.
    model.save(out)
    click.echo(f"Saved {out} ({out.stat().st_size:,} bytes)")
    if max_size:
        say("Export it with the same --max-size, which quantizes the weights if need be.")


def shrink_to(model: Any, max_size: int, data: Any = None) -> Any:
    """The result of `shrink`, whose cost, on `data` if there is any, has been printed."""
    with progress():
        shrunk = ktc.shrink(model, max_size, *((data.texts, data.labels) if data else ()))
    say(shrunk)
    return shrunk
