"""An example of calling an export, with the text made up as it was in training."""

from pathlib import Path

from keras_textclf.runtime.formats import format_for
from keras_textclf.runtime.predictor import Predictor


def example_request(model: Predictor, path: Path) -> str:
    """`path` is an exported file, or a SavedModel's version folder."""
    text = model.text_joiner.join(f"<{column}>" for column in model.text_columns or ["text"])
    return format_for(path).example_call(path, text)
