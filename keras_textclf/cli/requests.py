"""An example of calling an export, with the text made up as it was in training."""

import json
import shlex
from pathlib import Path
from urllib.parse import quote

from keras_textclf.runtime.predictor import Predictor


def example_request(model: Predictor, path: Path) -> str:
    """A curl command for a SavedModel's version folder, or Python for a `.tflite` file."""
    text = model.text_joiner.join(f"<{column}>" for column in model.text_columns or ["text"])
    if path.suffix == ".tflite":
        return "\n".join(
            [
                "import numpy as np",
                "from ai_edge_litert.interpreter import Interpreter",
                f"run = Interpreter({str(path)!r}).get_signature_runner('serving_default')",
                f"text = np.frombuffer({text!r}.encode(), np.uint8)[None]",
                "print(run(text=text)['probabilities'])",
            ]
        )
    url = f"http://localhost:8501/v1/models/{quote(path.resolve().parent.name, safe='')}:predict"
    body = json.dumps({"instances": [text]}, ensure_ascii=False)
    return shlex.join(["curl", "-d", body, url])
