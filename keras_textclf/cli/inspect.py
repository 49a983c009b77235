"""textclf inspect"""

from typing import Any

import click

from keras_textclf.cli import options
from keras_textclf.cli.console import show
from keras_textclf.cli.inputs import is_large, open_dataset, read_labelled


@click.command()
@options.data_argument
@options.test_option
@click.option("--max-length", type=options.COUNT, help="Count what this many tokens would cut.")
@options.json_option
@options.reads_labels
def inspect(
    data_path: str, test: str | None, max_length: int | None, as_json: bool, reading: Any
) -> None:
    """Say what is wrong with a labelled file, before training on it."""
    from keras_textclf.data.inspection import inspect_dataset
    from keras_textclf.text.words import MAX_LENGTH

    data = open_dataset(data_path, reading, stream=is_large(data_path))
    findings = inspect_dataset(
        data,
        max_length=max_length or MAX_LENGTH,
        test=read_labelled(test, reading, data, is_large(test)) if test else None,
    )
    show(findings, as_json)
