"""textclf demo"""

import shlex
from importlib.resources import as_file, files
from pathlib import Path

import click

import keras_textclf as ktc
from keras_textclf.cli.console import UTF8, progress, say
from keras_textclf.cli.inputs import open_dataset, read_labelled
from keras_textclf.cli.outputs import save_model
from keras_textclf.data.writers import CsvWriter
from keras_textclf.evaluation.terminal import format_table
from keras_textclf.files import atomic, check_writable
from keras_textclf.runtime.predictor import Predictor

SENTENCES = (
    "I was charged twice for my subscription.",
    "The app crashes whenever I open the settings.",
    "我的快递到现在还没送到",
    "忘记password了，登录不了账号",
)
#: One message in this many is kept for the test.
_TEST_EVERY = 5


@click.command()
@click.option(
    "--out",
    "-o",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="saved_models",
    show_default=True,
    help="The folder to write into.",
)
def demo(folder: Path) -> None:
    """Train, test and export a model on a small sample, offline."""
    model_file, lite = folder / "demo.keras", folder / "demo.tflite"
    check_writable(model_file)
    say("The sample: English and Chinese support messages, model-written and model-labelled.")
    train_file, test_file = _write_sample(folder / "demo_data")
    data, test = read_labelled(train_file, {}), open_dataset(test_file, {})
    with progress():
        model = ktc.build_fasttext(data)
        model.fit(verbose=0)
    accuracy = model.assess(test.texts, test.labels).accuracy
    click.echo(f"Held-out accuracy: {accuracy:.1%} on {len(test)} messages")
    save_model(model, model_file)
    for kind, target in ("SavedModel", folder / "demo"), ("TFLite", lite):
        say(f"Exporting and checking the {kind}.")
        with progress():
            path = model.export(target)
        click.echo(f"\n{kind} {path}\n{_answers(ktc.load_export(path))}")
    click.echo(f"\nNext, try: {shlex.join(['textclf', 'evaluate', str(lite), test_file])}")


def _write_sample(folder: Path) -> tuple[str, str]:
    """Split the packaged messages into two files, on which the other commands can be tried."""
    with as_file(files(__package__) / "demo_messages.csv") as sample:
        rows = list(open_dataset(str(sample), {}))
    train, test = folder / "train.csv", folder / "test.csv"
    for path in train, test:
        with atomic(path) as draft, draft.open("w", newline="", **UTF8) as stream:
            writer = CsvWriter(stream, ["text", "label"], [])
            for number, row in enumerate(rows):
                if (number % _TEST_EVERY == 0) == (path is test):
                    writer.write(row, [])
    return str(train), str(test)


def _answers(model: Predictor) -> str:
    pairs = zip(SENTENCES, model.classify(SENTENCES, top_k=1), strict=True)
    rows = [("", label, f"{score:4.0%}", text) for text, [(label, score)] in pairs]
    return format_table(rows, left=4)
