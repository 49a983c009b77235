"""Code points as UTF-8, for the featurizers that read bytes."""

import numpy as np

from keras_textclf.text.arrays import Array, ArrayOps

_PLACE_VALUES = np.array([1, 1, 64, 64**2, 64**3], np.int32)
_LEAD_BYTES = np.array([0, 0, 0xC0, 0xE0, 0xF0], np.int32)


def utf8(xp: ArrayOps, chars: Array) -> tuple[Array, Array]:
    """A zero, then the bytes of the characters that are not zero; and each character's size."""
    sizes: Array = sum(xp.index(chars >= least) for least in (1, 0x80, 0x800, 0x10000))
    remaining = sizes[:, None] - xp.arange(4)  # The bytes from each of four slots on.
    bits = chars[:, None] // xp.take(_PLACE_VALUES, xp.maximum(remaining, 0))
    lead_bytes = xp.take(_LEAD_BYTES, sizes)[:, None] + bits
    continuation_bytes = 0x80 + bits % 64
    slots = xp.where(remaining == sizes[:, None], lead_bytes, continuation_bytes)
    (data,) = xp.compress(xp.reshape(remaining > 0, [-1]), xp.reshape(slots, [-1]))
    return xp.concat([np.zeros(1, np.int32), data], axis=0), sizes
