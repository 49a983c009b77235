"""BERT presets in keras-hub's own format, read through its public names."""

from pathlib import Path
from typing import Any

import numpy as np

from keras_textclf.errors import InputError, require
from keras_textclf.files import PathLike
from keras_textclf.layers.bert import BertEncoder
from keras_textclf.pretrained.families._settings import depth
from keras_textclf.pretrained.repository import HUB_PREFIX
from keras_textclf.pretrained.tokenizer_files import Tokenizer, wordpiece_of


def is_keras_hub_name(preset: PathLike) -> bool:
    """Like `bert_base_en` or `kaggle://...`. The Hub's names without an owner have hyphens."""
    if not isinstance(preset, str) or preset.startswith(HUB_PREFIX) or Path(preset).exists():
        return False
    return "://" in preset or (preset.startswith("bert_") and preset.isidentifier())


def read(
    preset: str, layers: int | None, dropout: float
) -> tuple[Tokenizer, np.ndarray, BertEncoder]:
    keras_hub = require("keras_hub", "bert")
    known = keras_hub.models.BertBackbone.presets
    if preset.isidentifier() and preset not in known and not Path(preset).exists():
        raise InputError(f"it is not a folder, and keras-hub's presets are {', '.join(known)}")
    theirs = keras_hub.tokenizers.BertTokenizer.from_preset(preset)
    tokenizer = wordpiece_of(list(theirs.get_vocabulary()), {"do_lower_case": theirs.lowercase})
    backbone = keras_hub.models.BertBackbone.from_preset(preset)
    first_segment = backbone.segment_embedding.get_weights()[0][0]
    encoder = BertEncoder.starting_with(
        backbone.position_embedding.get_weights()[0] + first_segment,
        backbone.embeddings_layer_norm.get_weights(),
        depth=depth(backbone.num_layers, layers),
        heads=backbone.num_heads,
        hidden_dim=backbone.intermediate_dim,
        dropout=dropout,
        activation="gelu_tanh",
    )
    for block, source in zip(encoder.blocks, backbone.transformer_layers, strict=False):
        for target, names in (
            (block.qkv, ["query", "key", "value"]),
            (block.merge, ["attention_output"]),
            (block.attention_norm, ["self_attention_layer_norm"]),
            (block.expand, ["feedforward_intermediate_dense"]),
            (block.contract, ["feedforward_output_dense"]),
            (block.feed_forward_norm, ["feedforward_layer_norm"]),
        ):
            for variable in target.weights:
                parts = [_weight(source, f"{name}/{variable.name}") for name in names]
                # keras-hub gives the heads an axis of their own.
                parts = [part.reshape(*variable.shape[:-1], -1) for part in parts]
                variable.assign(np.concatenate(parts, axis=-1))
    return tokenizer, backbone.token_embedding.get_weights()[0], encoder


def _weight(layer: Any, name: str) -> np.ndarray:
    for variable in layer.weights:
        if variable.path.endswith(f"/{name}"):
            return variable.numpy()
    raise InputError(f"this release of keras-hub has no weight named {name} in its encoder layers")
