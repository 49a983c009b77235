"""textclf pretrain-elmo"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import keras_textclf as ktc
from keras_textclf.cli import options
from keras_textclf.cli.console import progress
from keras_textclf.cli.inputs import open_records, say_notes
from keras_textclf.pretraining.checkpoint import CHECKPOINT_FILE
from keras_textclf.pretraining.sizes import SIZES


@click.command("pretrain-elmo")
@click.argument("file")
@click.option(
    "--out",
    "-o",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="The folder to write.",
)
@click.option(
    "--time-budget",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="By default 1800.",
)
@click.option("--epochs", type=options.COUNT, help="The most passes over FILE. By default 10.")
@click.option("--size", type=click.Choice(list(SIZES)), help="By default, from the time and text.")
@click.option("--seed", type=click.IntRange(min=0), help="By default 0.")
@options.reads_texts
def pretrain_elmo(file: str, out: Path, reading: Any, **settings: Any) -> None:
    """Train ELMo's language model on unlabelled texts.

    `textclf train DATA --model elmo --source FOLDER` then builds on it. After Ctrl-C or a
    crash, the same command goes on where it stopped.
    """
    records = open_records(file, reading, None)

    def texts() -> Iterator[str]:
        yield from (record.text for record in records)
        say_notes(records)

    try:
        with progress():
            folder = ktc.pretrain_elmo(texts(), out, **options.given(**settings))
    except KeyboardInterrupt:
        if (out.expanduser() / CHECKPOINT_FILE).exists():
            hint = f"The best model so far is in {out}. To go on, repeat the command."
            raise KeyboardInterrupt(hint) from None
        raise
    click.echo(f"Saved {folder}")
