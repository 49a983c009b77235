"""Rounding weights to the 15 values that a file can hold in 4 bits."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky

from keras_textclf.export.four_bits import MOST

#: Of the largest weight, the shares that are tried as the largest value.
_CLIPS = np.linspace(0.3, 1, 15)
#: This share of the inputs' mean square is added to each one's, since they are only a sample.
_DAMPING = 0.01
#: Rows whose errors are passed on to the later ones in one product.
_BLOCK = 64


def rounded_table(table: np.ndarray, usage: np.ndarray) -> np.ndarray:
    """With one scale for the whole table: the best for rows that are read this often."""
    common = table[np.argsort(-usage)[:2000]]
    return _rounded(table, _best_scales(common.reshape(-1, 1)))


def rounded_kernel(kernel: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """With a scale for each output, by GPTQ (Frantar et al. 2023): one input is rounded at a time,
    and the later ones make up for its error. `moments` is the sum of the inputs' outer products."""
    order = np.argsort(-np.diag(moments))
    inverse = solve_damped(moments[np.ix_(order, order)], np.eye(len(order), dtype=np.float32))
    effects = cholesky(inverse)
    effects /= np.diag(effects)[:, None]
    rows, scales = kernel[order], _best_scales(kernel)
    for start in range(0, len(rows), _BLOCK):
        stop = min(start + _BLOCK, len(rows))
        errors = np.zeros_like(rows[start:stop])
        for done, row in enumerate(range(start, stop)):
            wanted = rows[row] - effects[start:row, row] @ errors[:done]
            rows[row] = _rounded(wanted, scales)
            errors[done] = wanted - rows[row]
        rows[stop:] -= effects[start:stop, stop:].T @ errors
    # A file takes each output's scale from its largest weight.
    largest = np.abs(rows).argmax(axis=0), np.arange(len(scales))
    rows[largest] = np.sign(rows[largest]) * MOST * scales
    return rows[np.argsort(order)]


def solve_damped(moments: np.ndarray, values: np.ndarray) -> np.ndarray:
    damping = _DAMPING * np.diag(moments).mean() + 1e-12
    return cho_solve(cho_factor(moments + damping * np.eye(len(moments), dtype=np.float32)), values)


def _rounded(weights: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(weights / scales), -MOST, MOST) * scales


def _best_scales(weights: np.ndarray) -> np.ndarray:
    """For each column, the scale of least squared error."""
    largest = np.maximum(np.abs(weights).max(axis=0), 1e-20)
    candidates = np.outer(_CLIPS, largest / MOST).astype(np.float32)
    errors = [np.square(_rounded(weights, scales) - weights).sum(axis=0) for scales in candidates]
    return candidates[np.argmin(errors, axis=0), np.arange(len(largest))]
