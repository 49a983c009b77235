"""ModernBERT (Warner et al. 2024)."""

import numpy as np

from keras_textclf.layers.modernbert import ModernBertEncoder
from keras_textclf.pretrained.families._settings import Config, activation, depth, expect
from keras_textclf.pretrained.weights import Weights

PREFIX = "model"
_GLOBAL, _LOCAL = "full_attention", "sliding_attention"


def read(
    config: Config, weights: Weights, layers: int | None, dropout: float
) -> tuple[np.ndarray, ModernBertEncoder]:
    expect(config, rope_scaling=None, is_causal=False)
    kinds = _layer_kinds(config)[: depth(config["num_hidden_layers"], layers)]
    encoder = ModernBertEncoder(
        reaches=[config["local_attention"] // 2 if kind == _LOCAL else None for kind in kinds],
        rotary_bases=[_rotary_base(config, kind) for kind in kinds],
        heads=config["num_attention_heads"],
        hidden_dim=config["intermediate_size"],
        max_length=config["max_position_embeddings"],
        dropout=dropout,
        activation=activation(config, "hidden_activation"),
        epsilon=config.get("norm_eps", 1e-5),
    )
    encoder.build((None, None, config["hidden_size"]))
    encoder.norm.set_weights(weights.norm("embeddings.norm"))
    for number, block in enumerate(encoder.blocks):
        layer = f"layers.{number}"
        if not block.is_first:
            block.attention_norm.set_weights(weights.norm(f"{layer}.attn_norm"))
        block.qkv.set_weights(weights.dense(f"{layer}.attn.Wqkv"))
        block.merge.set_weights(weights.dense(f"{layer}.attn.Wo"))
        block.feed_forward_norm.set_weights(weights.norm(f"{layer}.mlp_norm"))
        block.expand.set_weights(weights.dense(f"{layer}.mlp.Wi"))
        block.contract.set_weights(weights.dense(f"{layer}.mlp.Wo"))
    encoder.final_norm.set_weights(weights.norm("final_norm"))
    return weights["embeddings.tok_embeddings.weight"], encoder


def _layer_kinds(config: Config) -> list[str]:
    period, count = config.get("global_attn_every_n_layers", 3), config["num_hidden_layers"]
    return config.get("layer_types") or [_LOCAL if i % period else _GLOBAL for i in range(count)]


def _rotary_base(config: Config, kind: str) -> float:
    if "rope_parameters" in config:  # As transformers 5 writes it.
        expect(config["rope_parameters"][kind], rope_type="default")
        return config["rope_parameters"][kind]["rope_theta"]
    local = config.get("local_rope_theta") if kind == _LOCAL else None
    return local or config["global_rope_theta"]
