"""A convolution in about half the multiplications: Winograd's minimal filtering (Lavin and Gray
2016). A stretch of the input and the kernel are evaluated as polynomials at a few points, where
they are multiplied, and the outputs are interpolated."""

from functools import cache

import numpy as np
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.layers.lookup import as_rows

#: For each kernel size, the outputs that one stretch gives. More would cost float32 precision.
OUTPUTS = {3: 4, 7: 2}
_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)


@cache
def _transforms(size: int) -> tuple[np.ndarray, ...]:
    """The matrices for the input, the kernel and the output."""
    span = OUTPUTS[size] + size - 1

    def evaluation(terms: int) -> np.ndarray:
        at_infinity = np.eye(terms)[-1]
        return np.vstack([np.vander(_POINTS[: span - 1], terms, increasing=True), at_infinity])

    matrices = np.linalg.inv(evaluation(span)).T, evaluation(size), evaluation(OUTPUTS[size]).T
    return tuple(matrix.astype("float32") for matrix in matrices)


def _transform(matrix: np.ndarray, x: Tensor) -> Tensor:
    """`matrix` applied along the first of three axes."""
    product = ops.matmul(matrix, ops.reshape(x, (matrix.shape[1], -1)))
    return ops.reshape(product, (len(matrix), -1, x.shape[-1]))


def convolve(x: Tensor, kernel: Tensor) -> Tensor:
    """`ops.conv(x, kernel, padding="same")` for [batch, time, dim] and a size in `OUTPUTS`."""
    size, _, filters = kernel.shape
    step, (batch, time) = OUTPUTS[size], ops.shape(x)[:2]
    for_input, for_kernel, for_output = _transforms(size)
    rows, index = as_rows(ops.pad(x, [(0, 0), (size // 2, size // 2 + step - 1), (0, 0)]))
    starts = ops.reshape(index[:, :time:step], (-1,))
    stretches = kernels.gather(rows, starts + ops.arange(len(for_input), dtype="int32")[:, None])
    products = ops.matmul(_transform(for_input, stretches), _transform(for_kernel, kernel))
    outputs = ops.transpose(_transform(for_output, products), (1, 0, 2))
    return ops.reshape(outputs, (batch, -1, filters))[:, :time]
