"""BERT (Devlin et al. 2018), which MiniLM and E5 are too."""

import numpy as np

from keras_textclf.layers.bert import BertEncoder
from keras_textclf.pretrained.families._settings import Config, activation, depth, expect
from keras_textclf.pretrained.weights import Weights

PREFIX = "bert"


def read(
    config: Config, weights: Weights, layers: int | None, dropout: float, first_position: int = 0
) -> tuple[np.ndarray, BertEncoder]:
    expect(config, position_embedding_type="absolute", is_decoder=False)
    positions = weights["embeddings.position_embeddings.weight"][first_position:]
    encoder = BertEncoder.starting_with(
        positions + weights["embeddings.token_type_embeddings.weight"][0],
        weights.norm("embeddings.LayerNorm"),
        depth=depth(config["num_hidden_layers"], layers),
        heads=config["num_attention_heads"],
        hidden_dim=config["intermediate_size"],
        dropout=dropout,
        activation=activation(config, "hidden_act"),
        epsilon=config.get("layer_norm_eps", 1e-12),
    )
    for number, block in enumerate(encoder.blocks):
        layer = f"encoder.layer.{number}"
        projections = [f"{layer}.attention.self.{name}" for name in ("query", "key", "value")]
        block.qkv.set_weights(weights.dense(*projections))
        block.merge.set_weights(weights.dense(f"{layer}.attention.output.dense"))
        block.attention_norm.set_weights(weights.norm(f"{layer}.attention.output.LayerNorm"))
        block.expand.set_weights(weights.dense(f"{layer}.intermediate.dense"))
        block.contract.set_weights(weights.dense(f"{layer}.output.dense"))
        block.feed_forward_norm.set_weights(weights.norm(f"{layer}.output.LayerNorm"))
    return weights["embeddings.word_embeddings.weight"], encoder
