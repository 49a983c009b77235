"""Choosing the unlabelled texts that would teach a model most."""

from collections.abc import Sequence

import numpy as np

from keras_textclf.heads import Head
from keras_textclf.text.duplicates import Signatures

#: The texts are chosen among this many times as many of the most doubtful.
_SHORTLIST = 5
#: How much a text is put back by one like it that has been chosen; 1 would rule a twin out.
_REPULSION = 0.5


def most_instructive(
    texts: Sequence[str], probabilities: np.ndarray, head: Head, count: int
) -> list[int]:
    """Positions of up to `count` texts that the model is torn over, and torn in different ways."""
    groups = Signatures.of(texts).groups(np.zeros(len(texts), np.int64))
    is_first = groups == np.arange(len(texts))
    candidates = np.flatnonzero(is_first & np.array([bool(text.strip()) for text in texts]))
    doubt = 1 - head.margins(probabilities[candidates])
    candidates = candidates[np.argsort(-doubt, kind="stable")[: _SHORTLIST * count]]
    # Texts are alike if they stand out from the rest towards the same labels.
    directions = probabilities[candidates] - probabilities.mean(axis=0)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-12
    worth = np.linspace(1, 0.5, len(candidates))
    chosen = []
    for _ in range(min(count, len(candidates))):
        best = int(worth.argmax())
        chosen.append(int(candidates[best]))
        worth *= 1 - _REPULSION * np.maximum(directions @ directions[best], 0)
        worth[best] = -np.inf
    return chosen
