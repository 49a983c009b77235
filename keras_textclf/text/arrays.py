"""The array operations that the tokenizer is written in, here on NumPy.

The exports run the same tokenizer on a TensorFlow twin of this class, so it holds only what
TFLite's builtin ops can do. Integer overflow wraps, as it does in all three runtimes.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Array = Any
Branch = Callable[[], list[Array]]
Step = Callable[[Array, Array], tuple[Array, Array]]


class ArrayOps:
    where: Any = staticmethod(np.where)
    minimum: Any = staticmethod(np.minimum)
    maximum: Any = staticmethod(np.maximum)
    reshape: Any = staticmethod(np.reshape)
    concat: Any = staticmethod(np.concatenate)
    stack: Any = staticmethod(np.stack)
    arange: Any = staticmethod(np.arange)
    zeros_like: Any = staticmethod(np.zeros_like)
    size: Any = staticmethod(len)

    def take(self, values: Array, index: Array) -> Array:
        return values.take(index, axis=0)

    def look_up(self, array: np.ndarray, codes: Array) -> Array:
        """`take` from an array over code points that is mostly long runs of one value."""
        return array.take(codes)

    def index(self, values: Array) -> Array:
        """As integers that can count and index."""
        return values.astype(np.intp, copy=False)

    def int32(self, values: Array) -> Array:
        return values.astype(np.int32, copy=False)

    def narrow(self, values: Array) -> Array:
        """Integers below 128, in the type that is quickest to compare."""
        return values.astype(np.int8)

    def long(self, values: Array) -> Array:
        return values.astype(np.int64, copy=False)

    def mod(self, values: Array, divisor: int) -> Array:
        return values - values // divisor * divisor  # NumPy's % takes four times as long.

    def choose(self, mask: Array, chosen: Array, others: Array) -> Array:
        """`where` for integers. Without a branch, it is quicker on a mask that has no pattern."""
        return (chosen - others) * mask + others

    def clear(self, values: Array, mask: Array) -> Array:
        """`values` with zeros in the few rows where `mask` is true."""
        return self.put(values, mask.nonzero()[0], 0)

    def cumsum(self, values: Array, axis: int = 0) -> Array:
        return values.cumsum(axis=axis)

    def max(self, values: Array, axis: int) -> Array:
        return values.max(axis=axis, initial=0)

    def nonzero(self, mask: Array) -> Array:
        return mask.nonzero()[0]

    def compress(self, mask: Array, *arrays: Array) -> Sequence[Array]:
        return arrays if np.count_nonzero(mask) == len(mask) else [array[mask] for array in arrays]

    def mark(self, index: Array, size: Array) -> Array:
        """`size` booleans that are true at `index`."""
        mask = np.zeros(size, bool)
        mask[index] = True
        return mask

    def shift(self, values: Array) -> Array:
        """Each entry's predecessor, and zero for the first."""
        shifted = np.empty_like(values)
        shifted[:1], shifted[1:] = 0, values[:-1]
        return shifted

    def following(self, values: Array) -> Array:
        """Each entry's successor, and zero for the last."""
        shifted = np.empty_like(values)
        shifted[:-1], shifted[-1:] = values[1:], 0
        return shifted

    def totals(self, values: Array) -> Array:
        """The sums of the first 0, 1, 2, ... values, which are integers or booleans."""
        totals = np.zeros(len(values) + 1, np.int64)
        values.cumsum(out=totals[1:])
        return totals

    def put(self, values: Array, index: Array, new: Array) -> Array:
        """A copy of `values` with `new` at `index`, which in an export has no repeats."""
        values = values.copy()
        values[index] = new
        return values

    def count_below(self, places: Array, limits: Array, size: Array) -> Array:
        """How many of `places` lie below each limit. Both rise, and neither passes `size`."""
        if len(limits) < 4 * len(places) + 256:
            return places.searchsorted(limits)
        # The limits rise too, so it is quicker to look for the few places among them.
        passed = np.concatenate([[0], np.searchsorted(limits, places, "right"), [len(limits)]])
        return np.repeat(np.arange(len(places) + 1), np.diff(passed))

    def offsets(self, starts: Array, size: Array) -> Array:
        """The offset of each of `size` entries in its run. The first run starts at 0."""
        steps = np.ones(size, np.intp)
        steps[0], steps[starts[1:]] = 0, starts[:-1] - starts[1:] + 1
        return steps.cumsum(out=steps)

    def spans(self, is_end: Array) -> tuple[Array, Array]:
        """The start and the length of each text, given the entry that follows each."""
        ends = self.nonzero(is_end)
        starts = self.shift(ends + 1)
        return starts, ends - starts

    def upper_bound(self, values: Array, limit: int) -> int:
        """The largest of `values`, but at most `limit`. An export cannot know, and says `limit`."""
        return min(int(values.max()), limit)

    def shared[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """`function(self, *arguments)`, which an export works out once for all its inputs."""
        return function(self, *arguments)

    def if_any(self, mask: Array, then: Branch, otherwise: Branch) -> list[Array]:
        """Runs only one branch, so that work which few texts need costs the others nothing."""
        return then() if np.count_nonzero(mask) else otherwise()

    def while_active(self, step: Step, places: Array, values: Array) -> Array:
        """`values`, once `places, values = step(places, values)` has left no places to work on."""
        while len(places):
            places, values = step(places, values)
        return values


class SharingOps(ArrayOps):
    """For one batch of texts that several featurizers read."""

    def __init__(self) -> None:
        self._results: dict[Any, Any] = {}

    def shared[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        key = (function, *map(self._identity, arguments))
        if key not in self._results:  # The arguments are kept, so that no other gets their id.
            self._results[key] = function(self, *arguments), arguments
        return self._results[key][0]

    def _identity(self, value: Any) -> Any:
        return id(value) if isinstance(value, np.ndarray) else value


NUMPY = ArrayOps()


def code_points(texts: Sequence[str]) -> np.ndarray:
    """All texts as one array of code points, with a zero after each text and nowhere else."""
    joined = "\0".join(texts)
    if joined.count("\0") >= len(texts):
        joined = "\0".join(text.replace("\0", "") for text in texts)
    return np.frombuffer((joined + "\0").encode("utf-32-le", "surrogatepass"), np.int32)
