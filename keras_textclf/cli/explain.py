"""textclf explain"""

import click

from keras_textclf.cli import options
from keras_textclf.cli.console import show
from keras_textclf.cli.inputs import open_model


@click.command()
@options.model_argument
@click.argument("texts", nargs=-1, required=True, metavar="TEXT...")
@click.option("--label", help="The label to explain. By default, the model's answer.")
@options.json_option
def explain(model_path: str, texts: tuple[str, ...], label: str | None, as_json: bool) -> None:
    """Show which words speak for a text's label, and which against."""
    model = open_model(model_path)
    for text in texts:
        show(model.explain(text, label), as_json)
