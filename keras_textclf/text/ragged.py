"""A batch of sequences of unequal length, and how it is cut and padded."""

from typing import NamedTuple

from keras_textclf.text.arrays import Array, ArrayOps


class Ragged(NamedTuple):
    """Sequences inside `values`, each followed by an entry of zeros."""

    values: Array
    starts: Array
    lengths: Array

    @classmethod
    def split(cls, xp: ArrayOps, values: Array, is_end: Array) -> "Ragged":
        return cls(values, *xp.spans(is_end))

    def pad(self, xp: ArrayOps, max_length: int, tail_length: int = 0) -> Array:
        """[batch, width, ...], with zeros on the right and at least 1 wide.

        A sequence longer than `max_length` keeps its last `tail_length` entries, and as many of
        its first as there is room for.
        """
        width = xp.maximum(xp.minimum(xp.max(self.lengths, axis=0), max_length), 1)
        steps, lengths = xp.arange(width), self.lengths[:, None]
        if tail_length:
            in_tail = xp.index(steps >= max_length - tail_length)
            steps = steps + in_tail * xp.maximum(lengths - max_length, 0)
        return xp.take(self.values, self.starts[:, None] + xp.minimum(steps, lengths))


def keep_ends(xp: ArrayOps, codes: Array, head: int, tail: int) -> Array:
    """`codes` with only the first `head` and the last `tail` code points of each text."""

    def cut() -> list[Array]:
        is_end = codes == 0
        starts, lengths = xp.spans(is_end)
        texts = xp.cumsum(xp.int32(xp.shift(is_end)))
        offsets = xp.arange(xp.size(codes)) - xp.take(starts, texts)
        kept = (offsets < head) | (offsets >= xp.take(lengths, texts) - tail)
        return list(xp.compress(kept, codes))

    _, lengths = xp.spans(codes == 0)
    return xp.if_any(lengths > head + tail, cut, lambda: [codes])[0]
