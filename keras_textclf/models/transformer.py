"""The encoder of the Transformer (Vaswani et al. 2017), averaged over the text."""

from typing import Any, Unpack

import keras

from keras_textclf.classifier import TextClassifier
from keras_textclf.layers.fused import LayerNorm
from keras_textclf.layers.lookup import Expand
from keras_textclf.layers.pooling import MeanOverTime
from keras_textclf.layers.transformer import EncoderBlock, SinusoidalPositions
from keras_textclf.models._options import WordOptions, builder
from keras_textclf.models._task import PRETRAINED_SCALE, Task
from keras_textclf.training.recipe import Recipe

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
    """`layers` blocks as wide as the embeddings, whose feed-forward layers are `units` wide."""
    task = Task("transformer", texts, labels, options)
    rows, index, keep = task.words(default_dim=128)
    # Random vectors grow as they train, so they get a quarter of the paper's factor and do not
    # drown out their positions. Pretrained ones start out the size of the positions.
    factor = rows.shape[-1] ** 0.5 / 4 if task.coverage is None else 1 / PRETRAINED_SCALE
    rows = keras.layers.Rescaling(factor)(rows)
    if rows.shape[-1] % heads:  # Pretrained vectors come in any width.
        rows = keras.layers.Dense(-(-rows.shape[-1] // heads) * heads)(rows)
    rows = keras.layers.Dropout(embedding_dropout)(rows)
    x = SinusoidalPositions()(Expand()(rows, index))
    for _ in range(layers):
        x = EncoderBlock(heads, units, dropout / 3, activation="relu", norm_first=True)(x, keep)
    vector = LayerNorm()(MeanOverTime()(x, keep))
    return task.classifier(keras.layers.Dropout(dropout)(vector), RECIPE)
