"""textclf suggest"""

from typing import Any

import click

from keras_textclf.cli import options
from keras_textclf.cli.console import say
from keras_textclf.cli.inputs import open_model, open_records, say_notes
from keras_textclf.cli.predict import Answers
from keras_textclf.cli.rows import RowOutput, output_options


@click.command()
@options.model_argument
@click.argument("file", default="-")
@click.option("--count", type=options.COUNT, default=50, show_default=True, help="How many texts.")
@output_options
@options.reads_texts
def suggest(
    model_path: str, file: str, count: int, out: str, output_format: str | None, reading: Any
) -> None:
    """Pick the unlabelled texts that would teach a model most.

    They are written with the model's guess as their label. Correct it where it is wrong, and give
    the file to `textclf train` after the first one.
    """
    output = RowOutput(out, output_format, model_path, file)
    model = open_model(model_path)
    records = open_records(file, reading, model)
    rows = list(records)
    chosen = [rows[row] for row in model.suggest([row.text for row in rows], count)]
    say_notes(records)
    answers = Answers(model, min_confidence=None, top_k=None, probabilities=False, abstains=False)
    guesses = answers.of([row.text for row in chosen])
    # Any other column could be taken for the text or the label when the file is read back.
    columns = model.text_columns if records.text_columns == model.text_columns else []
    places = [records.columns.index(name) for name in columns]
    cells = [[row.cells[place] for place in places] or [row.text] for row in chosen]
    output.write(columns or ["text"], answers.columns, zip(cells, guesses, strict=True))
    say(
        f"{len(chosen):,} of {len(rows):,} texts, with the model's guess. Correct the label column."
    )
