"""The encoder of the Transformer (Vaswani et al. 2017), averaged over the text."""

from typing import Any, Unpack

import keras

from keras_textclf.classifier import TextClassifier
from keras_textclf.core.recipe import Recipe
from keras_textclf.layers.blocks import dense, drop, mean_over_time
from keras_textclf.layers.fused import LayerNorm
from keras_textclf.layers.transformer import EncoderBlock, SinusoidalPositions
from keras_textclf.models._options import WordOptions, builder
from keras_textclf.models._task import PRETRAINED_SCALE, Task

RECIPE = Recipe(
    learning_rate=2.5e-4, table_damping=1e-5, label_power=0.4, warmup=1.0, predict_tokens=4096
)


@builder
def build_transformer(
    texts: Any = None,
    labels: Any = None,
    *,
    layers: int = 1,
    heads: int = 4,
    units: int = 256,
    dropout: float = 0.3,
    embedding_dropout: float = 0.2,
    **options: Unpack[WordOptions],
) -> TextClassifier:
    """A Transformer encoder that trains from scratch. Its blocks are as wide as the embeddings.

    Args:
        layers: The number of blocks.
        heads: The attention heads of each block.
        units: The width of each block's feed-forward layer.

    Example:
        model = ktc.build_transformer(texts, labels, layers=2)
        model.fit()
        model.classify(["I was charged twice"])
    """
    task = Task("transformer", texts, labels, options)
    words = task.words(default_dim=128)
    # Random vectors grow as they train, so they get a quarter of the paper's factor and do not
    # drown out their positions. Pretrained ones start out the size of the positions.
    factor = words.dim**0.5 / 4 if task.coverage is None else 1 / PRETRAINED_SCALE
    words = words.map(keras.layers.Rescaling(factor))
    if words.dim % heads:  # Pretrained vectors come in any width.
        words = words.map(dense(words.dim + -words.dim % heads))
    words = words.map(drop(embedding_dropout))
    tokens = words.with_sequence(SinusoidalPositions()(words.sequence()))
    for _ in range(layers):
        block = EncoderBlock(heads, units, dropout / 3, activation="relu", norm_first=True)
        tokens = tokens.through(block)
    vector = LayerNorm()(mean_over_time(tokens))
    return task.classifier(drop(dropout)(vector), RECIPE)
