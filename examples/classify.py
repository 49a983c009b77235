"""Classifying with onnxruntime and NumPy alone: `python classify.py MODEL.onnx TEXT...`"""

import sys
from collections.abc import Sequence

import numpy as np
import onnxruntime

BATCH = 64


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
    for label, score in classify(onnxruntime.InferenceSession(sys.argv[1]), sys.argv[2:]):
        print(f"{label}\t{score:.6f}")
