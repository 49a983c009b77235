"""How much of an encoder fits into a file of some size."""

from typing import NamedTuple

from keras_textclf.classifier import TextClassifier
from keras_textclf.export.four_bits import LEAST_WEIGHTS
from keras_textclf.layers.transformer import EncoderBlock
from keras_textclf.transform.pruning import (
    KEY_BYTES,
    SCALE_BYTES,
    Pruner,
    estimated_size,
    stored_bytes,
)
from keras_textclf.transform.surgery import checkpoint_of, encoder_of

#: The word table gets at least this share of the room. Its vectors are as wide as leaves room for
#: this many pieces, and no narrower than the last number.
_TABLE_SHARE, _WANTED_PIECES, _LEAST_TABLE_DIM = 0.22, 10_000, 32
#: A file's bytes for the ops of one layer.
_GRAPH_BYTES = 4000
#: The shares of the feed-forward units that may be kept. Layers go once the last is reached.
_UNIT_SHARES = (1, 3 / 4, 1 / 2, 1 / 3)


class Shape(NamedTuple):
    depth: int
    hidden_dim: int
    table_dim: int

    def __str__(self) -> str:
        return f"{self.depth} layers of {self.hidden_dim} units, vectors of {self.table_dim}"


def needs_compression(model: TextClassifier, limit: int) -> bool:
    """Whether it is an encoder that int8 weights would leave too little room for its pieces."""
    if model.description.architecture != "bert" or encoder_of(model).dim:
        return False
    pruner = Pruner(model)
    return pruner.rows_over(limit) > max(len(pruner.sizes) - _WANTED_PIECES, 0)


def shape_within(model: TextClassifier, limit: int) -> Shape | None:
    """The largest shape that fits, if any does."""
    checkpoint = checkpoint_of(model)
    width, blocks = checkpoint.encoder.width, checkpoint.encoder.blocks
    replaced = checkpoint.word_table.size + KEY_BYTES * checkpoint.featurizer.size
    replaced += sum(stored_bytes(weight) for block in blocks for weight in block.weights)
    room = limit - (estimated_size(model, quantize=True) - replaced)
    widths = [max(int(share * blocks[0].hidden_dim) // 8 * 8, 8) for share in _UNIT_SHARES]
    sizes = [(len(blocks), units) for units in widths]
    sizes += [(depth, widths[-1]) for depth in reversed(range(1, len(blocks)))]
    for depth, units in sizes:
        for_table = room - depth * _block_bytes(blocks[0], units)
        if for_table >= _TABLE_SHARE * room > 0:
            dim = 2 * (for_table - _WANTED_PIECES * KEY_BYTES) / (_WANTED_PIECES + width)
            return Shape(depth, units, min(max(int(dim) // 8 * 8, _LEAST_TABLE_DIM), width))
    return None


def _block_bytes(block: EncoderBlock, units: int) -> float:
    share = units / block.hidden_dim
    size = 0.0
    for layer in block.qkv, block.merge, block.expand, block.contract:
        inputs = layer.kernel.shape[0] * (share if layer is block.contract else 1)
        outputs = layer.units * (share if layer is block.expand else 1)
        is_halved = inputs * outputs >= LEAST_WEIGHTS
        size += outputs * (inputs / (2 if is_halved else 1) + SCALE_BYTES + 4)
    return size + _GRAPH_BYTES + 16 * block.merge.units


def is_cut(model: TextClassifier, shape: Shape) -> bool:
    """Whether a model of this shape loses layers or units, and so has to be trained again."""
    blocks = encoder_of(model).blocks
    return (shape.depth, shape.hidden_dim) != (len(blocks), blocks[0].hidden_dim)
