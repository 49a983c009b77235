"""Runs TFLite files on another LiteRT than this process has: an older one, or one for ARM."""

import json
import subprocess
import sys

import numpy as np


def run_files(python, site, paths, texts):
    """For each file, its outputs for each text. `site` holds the LiteRT that `python` is to use."""
    request = json.dumps([list(map(str, paths)), texts])
    command = [*map(str, python), "-I", "-S", "-c", _START, str(site), __file__]
    child = subprocess.run(command, input=request, capture_output=True, text=True)
    assert child.returncode == 0, child.stderr[-3000:]
    return json.loads(child.stdout)


_START = "import runpy, sys; sys.path.append(sys.argv[1]); runpy.run_path(sys.argv[2], None, 'run')"


def _answers(path, texts):
    from ai_edge_litert.interpreter import Interpreter

    lite = Interpreter(model_path=path)
    metadata = lite.get_signature_runner("labels")()["metadata"].tobytes()
    run = lite.get_signature_runner("serving_default")
    outputs = [run(text=np.frombuffer(text.encode() + b"\0", np.uint8)[None]) for text in texts]
    return {
        "label_names": json.loads(metadata)["label_names"],
        "labels": [output["label"].tobytes().decode() for output in outputs],
        "probabilities": [output["probabilities"][0].tolist() for output in outputs],
    }


if __name__ == "run":
    paths, texts = json.load(sys.stdin)
    print(json.dumps([_answers(path, texts) for path in paths]))
