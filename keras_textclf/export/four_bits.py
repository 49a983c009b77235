"""Weights of 4 bits. A matrix that has at most 15 evenly spaced values takes half a byte for each
in a quantised file, with no further loss. `transform/rounding.py` makes such matrices."""

import numpy as np

#: The values are a scale times the integers from minus this to this.
MOST = 7
#: A smaller matrix is not worth it.
LEAST_WEIGHTS = 16_384
#: By what share of a step a value may be off. It may have been rounded to int8 on its way here.
_TOLERANCE = 0.05


def as_four_bits(weights: np.ndarray, axis: int | None) -> tuple[np.ndarray, np.ndarray] | None:
    """Those integers and scales, if there are such. The weights along `axis`, or all, share one."""
    if weights.ndim != 2 or weights.size < LEAST_WEIGHTS or weights.shape[1] % 2:
        return None
    scales = np.maximum(np.abs(weights).max(axis=axis, keepdims=True), 1e-20) / MOST
    levels = np.rint(weights / scales)
    # A dead unit's weights are too small to keep their steps, and to matter.
    if (np.abs(levels * scales - weights) > _TOLERANCE * scales.clip(np.median(scales))).any():
        return None
    return levels.astype(np.int8), scales.ravel()
