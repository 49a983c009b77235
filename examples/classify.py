"""Classifying with onnxruntime and NumPy alone: `python classify.py MODEL.onnx TEXT...`"""

import os
import sys
from collections.abc import Sequence

import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read as the runtime is imported.
import onnxruntime

BATCH = 64


def load(path: str, threads: int = 0) -> onnxruntime.InferenceSession:
    """A session on this many threads; by default, one for each core."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(path, options)


def classify(
    session: onnxruntime.InferenceSession, texts: Sequence[str]
) -> list[tuple[str, float]]:
    """Each text's label, and the probability that it is right."""
    encoded = [text.encode(errors="ignore") for text in texts]
    # Texts of about one length go together, since padding costs as much as text.
    order = sorted(range(len(encoded)), key=lambda row: len(encoded[row]))
    answers = {}
    for start in range(0, len(order), BATCH):
        rows = order[start : start + BATCH]
        padded = np.array([encoded[row] for row in rows], bytes)  # With zeros, to one width.
        batch = padded.view(np.uint8).reshape(len(rows), -1)
        labels, scores = session.run(["label", "score"], {"text": batch})
        answers.update(zip(rows, zip(labels, scores.tolist(), strict=True), strict=True))
    return [answers[row] for row in range(len(encoded))]


if __name__ == "__main__":
    for label, score in classify(load(sys.argv[1]), sys.argv[2:]):
        print(f"{label}\t{score:.6f}")
