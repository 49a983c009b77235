"""The encoder of the Transformer (Vaswani et al. 2017), then the maximum over time."""

from dataclasses import replace
from typing import Any, Literal, Unpack

import keras

from keras_textclf.classifier import TextClassifier
from keras_textclf.core.recipe import ON_WORDS
from keras_textclf.layers.blocks import dense, drop, max_over_time
from keras_textclf.layers.fused import LayerNorm
from keras_textclf.layers.transformer import BiasedBlock, EncoderBlock, SinusoidalPositions
from keras_textclf.models._options import WordOptions, builder
from keras_textclf.models._task import Task

RECIPE = replace(
    ON_WORDS,
    learning_rate=1.6e-3,
    table_rate=0.03,
    count_scale=0.06,
    label_power=0.15,
    warmup=0.5,
    predict_tokens=4096,
)
#: Brings the word vectors to a size at which attention tells them apart from the first step.
_WORD_GAIN = 3.5
#: Scales a block's output kernels at the start, so that it first passes the words on as they are.
_UPDATE_GAIN = 0.3


@builder
def build_transformer(
    texts: Any = None,
    labels: Any = None,
    *,
    layers: int = 1,
    heads: int = 4,
    units: int = 256,
    positions: Literal["biases", "sinusoids"] = "biases",
    dropout: float = 0.4,
    embedding_dropout: float = 0.25,
    **options: Unpack[WordOptions],
) -> TextClassifier:
    """A Transformer encoder that trains from scratch. Its blocks are as wide as the embeddings.

    Args:
        layers: The number of blocks.
        heads: The attention heads of each block.
        units: The width of each block's feed-forward layer.
        positions: How it is told the order of the words. "sinusoids" is the paper's way, which
            takes more rows to learn from.

    Example:
        model = ktc.build_transformer(texts, labels, layers=2)
        model.fit()
        model.classify(["I was charged twice"])
    """
    task = Task("transformer", texts, labels, options)
    words = task.words(default_dim=128).map(keras.layers.Rescaling(_WORD_GAIN))
    if words.dim % heads:  # Pretrained vectors come in any width.
        words = words.map(dense(words.dim + -words.dim % heads))
    tokens = words.map(drop(embedding_dropout))
    kind = BiasedBlock if positions == "biases" else EncoderBlock
    if positions == "sinusoids":
        tokens = tokens.with_sequence(SinusoidalPositions()(tokens.sequence()))
    for _ in range(layers):
        block = kind(heads, units, dropout / 4, activation="relu")
        tokens = tokens.through(block)
        for layer in block.merge, block.contract:
            layer.kernel.assign(layer.kernel * _UPDATE_GAIN)
    vector = LayerNorm()(keras.layers.ReLU()(max_over_time(tokens)))
    return task.classifier(drop(dropout)(vector), RECIPE)
