"""textclf distill"""

from pathlib import Path
from typing import Any

import click

import keras_textclf as ktc
from keras_textclf.cli import options
from keras_textclf.cli.builder_flags import BuilderCommand
from keras_textclf.cli.console import progress
from keras_textclf.cli.inputs import read_unlabeled
from keras_textclf.cli.outputs import save_model
from keras_textclf.files import check_not_input
from keras_textclf.models import model_names


@click.command(cls=BuilderCommand)
@click.argument("teacher_path", metavar="TEACHER.keras")
@click.argument("file")
@options.out_option
@click.option(
    "--student",
    "model",
    type=click.Choice(model_names()),
    default="textcnn",
    show_default=True,
    metavar="NAME",
    help="One of `textclf models`.",
)
@options.max_size_option
@options.reads_texts
def distill(
    teacher_path: str, file: str, out: Path, model: str, reading: Any, **settings: Any
) -> None:
    """Teach a small model to answer like a large one.

    The student learns the teacher's probabilities for the texts in FILE, which needs no
    labels. It takes the flags that `textclf models NAME` lists.
    """
    check_not_input(out, teacher_path, file)
    teacher = ktc.load_model(teacher_path)
    texts = read_unlabeled(file, reading, teacher)
    with progress():
        student = ktc.distill(teacher, texts, model, **options.given(**settings))
    save_model(student, out, settings["max_size"])
