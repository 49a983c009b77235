"""textclf compare"""

from typing import Any

import click

import keras_textclf as ktc
from keras_textclf.cli import options
from keras_textclf.cli.console import progress, show
from keras_textclf.cli.inputs import read_labelled
from keras_textclf.models import model_names


def _names(context: click.Context, parameter: click.Parameter, value: str) -> list[str]:
    if value == "all":
        return model_names()
    choice = click.Choice(model_names())
    return [choice.convert(name.strip(), parameter, context) for name in value.split(",")]


@click.command()
@options.data_argument
@click.option("--models", required=True, callback=_names, metavar="A,B,C", help="Or the word all.")
@options.test_option
@click.option("--embeddings", metavar="SOURCE", help="Word vectors for all word-level models.")
@click.option("--seeds", type=options.COUNT, default=1, help="How often to train each model.")
@options.log_dir_option
@options.json_option
@options.reads_labels
def compare(data_path: str, test: str | None, as_json: bool, reading: Any, **settings: Any) -> None:
    """Train several architectures on one split, and rank them."""
    data = read_labelled(data_path, reading)
    held = read_labelled(test, reading, data) if test else None
    with progress():
        board = ktc.compare(data, test=held, **settings)
    show(board, as_json)
