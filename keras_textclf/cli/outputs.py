"""Writing the model that a command has made."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import keras_textclf as ktc
from keras_textclf.cli.console import progress, say
from keras_textclf.data.dataset import Dataset
from keras_textclf.errors import TrainingError

if TYPE_CHECKING:
    from keras_textclf.classifier import TextClassifier
    from keras_textclf.transform.shrinking import Shrunk


def save_model(model: "TextClassifier", out: Path, max_size: int | None = None) -> None:
    model.compile()  # A fresh optimizer: the trained one's state is several times the model's size.
    model.save(out)
    click.echo(f"Saved {out} ({out.stat().st_size:,} bytes)")
    if max_size:
        say("Export it with the same --max-size, which quantizes the weights if need be.")


def fail_if_useless(model: "TextClassifier") -> None:
    if reason := model.memory.uselessness:
        raise TrainingError(reason)


def shrink_to(
    model: "TextClassifier", max_size: int, data: Dataset | None = None, **options: Any
) -> "Shrunk":
    """The result of `shrink`, whose cost, on `data` if there is any, has been printed."""
    with progress():
        shrunk = ktc.shrink(model, max_size, data, **options)
    say(shrunk)
    return shrunk
