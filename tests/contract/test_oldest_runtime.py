"""Every architecture's TFLite file, on the oldest LiteRT that the docs promise."""

import json
import subprocess
import sys

import numpy as np
import pytest

from keras_textclf.export.check import AWKWARD_TEXTS
from tests.samples import exported, run_python, trained

OLDEST = "ai-edge-litert==1.0.1"
RUN = """
import json, sys
sys.path.insert(0, sys.argv[1])
import numpy as np
from ai_edge_litert import interpreter

assert interpreter.__file__.startswith(sys.argv[1])
lite = interpreter.Interpreter(model_path=sys.argv[2])
labels = json.loads(lite.get_signature_runner("labels")()["metadata"].tobytes())["label_names"]
run = lite.get_signature_runner("serving_default")
inputs = [np.frombuffer(text.encode() + b"\\0", np.uint8)[None] for text in json.loads(sys.argv[3])]
print(json.dumps([labels, [run(text=text)["probabilities"][0].tolist() for text in inputs]]))
"""


@pytest.fixture(scope="module")
def old_runtime(tmp_path_factory):
    if sys.version_info >= (3, 13):
        pytest.skip(f"{OLDEST} has no wheel for this Python")
    folder = tmp_path_factory.mktemp("litert")
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder]
    subprocess.run([*install, OLDEST, "numpy<2"], check=True)
    return folder


@pytest.mark.parametrize("quantize", [False, True])
def test_the_file_runs_and_agrees(name, quantize, exports, old_runtime):
    output = run_python(
        RUN, old_runtime, exported(name, ".tflite", quantize), json.dumps(AWKWARD_TEXTS)
    )
    labels, probabilities = json.loads(output)
    assert labels == trained(name).label_names
    expected = trained(name).predict(AWKWARD_TEXTS)
    np.testing.assert_allclose(probabilities, expected, atol=0.1 if quantize else 1e-4)
