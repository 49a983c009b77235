"""DistilBERT (Sanh et al. 2019): BERT without segments, under other names."""

import numpy as np

from keras_textclf.layers.bert import BertEncoder
from keras_textclf.pretrained.families._settings import Config, activation, depth
from keras_textclf.pretrained.weights import Weights

PREFIX = "distilbert"


def read(
    config: Config, weights: Weights, layers: int | None, dropout: float
) -> tuple[np.ndarray, BertEncoder]:
    encoder = BertEncoder.starting_with(
        weights["embeddings.position_embeddings.weight"],
        weights.norm("embeddings.LayerNorm"),
        depth=depth(config["n_layers"], layers),
        heads=config["n_heads"],
        hidden_dim=config["hidden_dim"],
        dropout=dropout,
        activation=activation(config, "activation"),
    )
    for number, block in enumerate(encoder.blocks):
        layer = f"transformer.layer.{number}"
        block.qkv.set_weights(weights.dense(*(f"{layer}.attention.{x}_lin" for x in "qkv")))
        block.merge.set_weights(weights.dense(f"{layer}.attention.out_lin"))
        block.attention_norm.set_weights(weights.norm(f"{layer}.sa_layer_norm"))
        block.expand.set_weights(weights.dense(f"{layer}.ffn.lin1"))
        block.contract.set_weights(weights.dense(f"{layer}.ffn.lin2"))
        block.feed_forward_norm.set_weights(weights.norm(f"{layer}.output_layer_norm"))
    return weights["embeddings.word_embeddings.weight"], encoder
