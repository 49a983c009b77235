"""Allowing for rows that were written in runs: by one author, from one prompt, about one event.

A held-out row of such a run has siblings among the training rows, and a new text has none. The
runs show in the order of the rows: each is more like its neighbours than like its label's others.
"""

import numpy as np

from keras_textclf.data.examples import Examples
from keras_textclf.data.splits import strata_of
from keras_textclf.heads import Head
from keras_textclf.text.duplicates import Signatures

_NEIGHBOURS = np.array([-3, -2, -1, 1, 2, 3])
#: Rows come in runs if a sign test says so by this many standard errors.
_CERTAINTY = 3.0
#: Likeness is cut into five grades. Each is given some rows more, so that no few rows weigh much.
_GRADES, _EXTRA_ROWS = (0.2, 0.4, 0.6, 0.8), 5


def independence_weights(head: Head, examples: Examples, positions: np.ndarray) -> np.ndarray:
    """Weights that make these rows as like their neighbours as they are like distant rows of their
    label. All are 1 if they are so already, as in a shuffled file."""
    signatures = Signatures.joined([Signatures.of(texts) for texts in examples.text_chunks()])
    strata = _strata(head, examples)
    order, sizes = np.argsort(strata, kind="stable"), np.bincount(strata)
    first, size = ((np.cumsum(sizes) - sizes)[strata[positions]], sizes[strata[positions]])
    ranks = np.argsort(order)[positions] - first

    def likeness(distance: np.ndarray | int) -> np.ndarray:
        others = [order[first + (ranks + distance + step) % size] for step in _NEIGHBOURS]
        found = [signatures.likeness(positions, rows) * (rows != positions) for rows in others]
        return np.max(found, axis=0)

    near, far = likeness(0), likeness(size // 2)
    signs = np.sign(near - far)
    if signs.sum() <= _CERTAINTY * np.sqrt(np.count_nonzero(signs)):
        return np.ones(len(positions))
    edges = np.unique(np.quantile(far, _GRADES))
    grades = np.searchsorted(edges, [near, far])
    seen, wanted = (np.bincount(row, minlength=len(edges) + 1) + _EXTRA_ROWS for row in grades)
    return (wanted / seen)[grades[0]]


def _strata(head: Head, examples: Examples) -> np.ndarray:
    cells, count = [], 0
    for texts, labels in examples.blocks():
        rows, columns = head.cells(head.harden(head.encode(labels, strict=False)))
        cells.append((rows + count, columns))
        count += len(texts)
    rows, columns = np.concatenate(cells, axis=1)
    return strata_of((rows, columns), count)
