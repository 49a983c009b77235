"""textclf export"""

from pathlib import Path
from typing import Any

import click

import keras_textclf as ktc
from keras_textclf.cli import options
from keras_textclf.cli.console import progress, say
from keras_textclf.cli.inputs import read_labelled, read_more_texts
from keras_textclf.cli.outputs import shrink_to
from keras_textclf.cli.requests import example_request
from keras_textclf.errors import ExportError
from keras_textclf.files import check_not_input
from keras_textclf.runtime.formats import SUFFIXES, format_for
from keras_textclf.runtime.predictor import Predictor


@click.command()
@options.model_argument
@click.option(
    "--to",
    required=True,
    type=click.Path(path_type=Path),
    help="FILE.onnx, FILE.tflite, or a folder in which a SavedModel gets the next version number.",
)
@click.option("--quantize", is_flag=True, default=None, help="Give the file int8 weights.")
@options.max_size_option
@click.option(
    "--unlabeled", metavar="FILE", help="Texts on which an encoder is fitted into --max-size."
)
@click.option("--check", metavar="DATA", help="Score the export on this labelled file.")
@click.option("--min-score", type=options.Share(), help="Refuse an export that scores less.")
@click.option(
    "--metric",
    type=click.Choice(["accuracy", "macro_f1", "micro_f1"]),
    help="The score. By default, accuracy.",
)
@options.reads_labels
def export(
    model_path: str,
    to: Path,
    quantize: bool | None,
    max_size: int | None,
    unlabeled: str | None,
    check: str | None,
    min_score: float | None,
    metric: str | None,
    reading: Any,
) -> None:
    """Export a .keras model for ONNX Runtime, TFLite or TF Serving.

    The export is reloaded and compared with the model, and kept only if the two agree.
    """
    if check is None:
        options.refuse({"min_score": min_score, "metric": metric, **reading}, "needs --check DATA")
    if max_size is None:
        options.refuse({"unlabeled": unlabeled}, "needs --max-size")
    format = format_for(to)
    if not format.suffix:
        wanted = f"needs a --to that ends in {SUFFIXES}"
        options.refuse({"quantize": quantize, "max_size": max_size}, wanted)
    if Path(model_path).suffix != ".keras":
        raise click.UsageError(f"{model_path} is not a .keras file; only those can be exported.")
    check_not_input(to, model_path, check, unlabeled)
    model, scoring = ktc.load_model(model_path), metric or "accuracy"
    from keras_textclf.export.exporting import export_model

    data = read_labelled(check, reading, model) if check else None
    if max_size:
        texts = read_more_texts(unlabeled, reading, model)
        shrunk = shrink_to(model, max_size, data, format=format.name, unlabeled=texts)
        if data is None:
            say("Add --check DATA to measure it.")
        model, quantize = shrunk.model, quantize or shrunk.quantize

    def approve(exported: Predictor) -> None:
        if data is not None:
            score = getattr(exported.assess(data.texts, data.labels), scoring)
            found = f"The export's {scoring} on {data.name} is {score:.4f}"
            if score < (min_score or 0):
                raise ExportError(f"{found}, below --min-score {min_score}, so it was not kept.")
            say(f"{found}.")

    with progress():
        path = export_model(model, to, quantize=bool(quantize), approve=approve)
    click.echo(f"Exported {path}" + (f" ({path.stat().st_size:,} bytes)" if path.is_file() else ""))
    click.echo(f"To call it:\n{example_request(model, path)}")
