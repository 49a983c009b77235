"""The sizes of biLM that can be pretrained, and which suits a time budget."""

from typing import NamedTuple


class Size(NamedTuple):
    projection_dim: int
    units: int
    #: The width and the number of each group of character filters.
    filters: tuple[tuple[int, int], ...]
    #: The most words that the model learns to predict. It reads any word.
    vocabulary: int
    batch_tokens: int
    learning_rate: float
    #: With fewer seconds on one core, or fewer bytes of text, a smaller size is chosen.
    least_seconds: float
    least_bytes: float


_FEW = ((1, 16), (2, 32), (3, 64), (4, 64), (5, 80))
_MORE = ((1, 32), (2, 32), (3, 64), (4, 128), (5, 256))
SIZES = {
    "nano": Size(64, 128, _FEW, 10_000, 1024, 6e-3, 0, 0),
    "micro": Size(128, 256, _MORE, 20_000, 1536, 4e-3, 300, 2e6),
    "mini": Size(128, 512, (*_MORE, (6, 512)), 30_000, 2048, 3e-3, 15_000, 2e7),
    # That of the published Small model.
    "small": Size(128, 1024, (*_MORE, (6, 512), (7, 1024)), 50_000, 4096, 2e-3, 150_000, 1e8),
}


def choose_size(core_seconds: float, text_bytes: int) -> str:
    """The largest size that there is enough time and text for."""
    return [
        name
        for name, size in SIZES.items()
        if core_seconds >= size.least_seconds and text_bytes >= size.least_bytes
    ][-1]
