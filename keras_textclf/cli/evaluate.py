"""textclf evaluate"""

from pathlib import Path
from typing import Any

import click

from keras_textclf.cli import options
from keras_textclf.cli.console import say, show
from keras_textclf.cli.inputs import open_model, read_labelled, read_more_texts
from keras_textclf.files import check_not_input, check_writable
from keras_textclf.runtime.cuts import collected_cuts


@click.command()
@options.model_argument
@options.data_argument
@options.out_of_scope_option
@options.json_option
@click.option("--report", metavar="FILE.html", help="Also write one page with charts and mistakes.")
@options.reads_labels
def evaluate(
    model_path: str,
    data_path: str,
    out_of_scope: str | None,
    as_json: bool,
    report: str | None,
    reading: Any,
) -> None:
    """Measure a model on a labelled file.

    MODEL is a .keras file, a SavedModel folder, or an .onnx or .tflite file.
    """
    from keras_textclf.evaluation.report import write_report

    if report:
        check_not_input(report, model_path, data_path, out_of_scope)
        check_writable(report)
    model = open_model(model_path)
    data = read_labelled(data_path, reading, model)
    outside = read_more_texts(out_of_scope, reading, model)
    with collected_cuts() as cuts:
        evaluation = model.assess(data.texts, data.labels, out_of_scope=outside)
    if cuts:
        say(f"{cuts[0] / len(data):.1%} of the texts are cut at max_length={model.max_length}.")
    show(evaluation, as_json)
    if report:
        title = f"{Path(model_path).name} on {Path(data.name).name}"
        write_report(report, evaluation, data.texts, model.explain, title=title)
        say(f"Wrote {report}")
