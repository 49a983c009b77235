"""textclf predict"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import click

from keras_textclf.cli import options
from keras_textclf.cli.console import say
from keras_textclf.cli.inputs import open_model, open_records, say_notes
from keras_textclf.cli.rows import RowOutput, output_options
from keras_textclf.data.dataset import Record
from keras_textclf.runtime.cuts import collected_cuts
from keras_textclf.runtime.predictor import Predictor

#: A chunk ends at this many rows, or once its texts and probabilities come to this many items.
CHUNK_ROWS, _CHUNK_ITEMS = 8192, 2_000_000
_DIGITS = 6


@click.command()
@options.model_argument
@click.argument("file", default="-")
@output_options
@click.option("--min-confidence", type=options.Share(), help="Give no label below this score.")
@click.option("--top-k", type=options.COUNT, help="Add this many best labels and their scores.")
@click.option("--probabilities", is_flag=True, help="Add the probability of every label.")
@options.reads_texts
def predict(
    model_path: str, file: str, out: str, output_format: str | None, reading: Any, **wanted: Any
) -> None:
    """Label each row of a file, or of standard input.

    MODEL is a .keras file, a SavedModel folder, or an .onnx or .tflite file. The output has one
    row for each input row, in order, with the input's columns and then label and score.
    """
    output = RowOutput(out, output_format, model_path, file)
    model = open_model(model_path)
    answers = Answers(model, **wanted)
    records = open_records(file, reading, model)
    with output.open() as stream, collected_cuts() as cuts:
        writer = output.writer(stream, records.columns, answers.columns)
        for chunk in _chunks(records, len(model.label_names)):
            for record, values in zip(chunk, answers.of([r.text for r in chunk]), strict=True):
                writer.write(record.cells, values)
            stream.flush()
    say_notes(records)
    if any(cuts):
        say(f"Note: {sum(cuts):,} of the texts were cut at max_length={model.max_length}.")


@dataclass
class Answers:
    """The columns that are added to each row."""

    model: Predictor
    min_confidence: float | None
    top_k: int | None
    probabilities: bool
    #: Whether a text that is out of the model's scope gets no label.
    abstains: bool = True

    @property
    def columns(self) -> list[str]:
        names = self.model.label_names
        ranks = range(1, min(self.top_k or 0, len(names)) + 1)
        return [
            *("label", "score"),
            *(f"top{rank}_{part}" for rank in ranks for part in ("label", "score")),
            *(f"p_{name}" for name in names if self.probabilities),
        ]

    def of(self, texts: list[str]) -> list[list[Any]]:
        head, thresholds = self.model.head, self.model.thresholds
        found, refused = self.model.predict_or_refuse(texts)
        refused &= self.abstains
        labels = head.answers(
            found, thresholds, refused=refused, min_confidence=self.min_confidence
        )
        confidence = head.confidence(found.astype(float), head.decide(found, thresholds))
        scores = confidence.round(_DIGITS).tolist()
        rows = [list(pair) for pair in zip(labels, scores, strict=True)]
        if self.top_k:
            best = head.answers(found, thresholds, top_k=self.top_k)
            for row, pairs in zip(rows, best, strict=True):
                row += [item for label, score in pairs for item in (label, round(score, _DIGITS))]
        if self.probabilities:
            for row, every in zip(rows, found.astype(float).round(_DIGITS).tolist(), strict=True):
                row += every
        return rows


def _chunks(records: Iterable[Record], labels: int) -> Iterator[list[Record]]:
    chunk, items = [], 0
    for record in records:
        chunk.append(record)
        items += len(record.text) + labels
        if len(chunk) >= CHUNK_ROWS or items >= _CHUNK_ITEMS:
            yield chunk
            chunk, items = [], 0
    if chunk:
        yield chunk
