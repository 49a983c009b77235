"""BERT checkpoints: loaded through keras-hub, then copied into this package's own layers."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from keras import ops

from keras_textclf.errors import InputError, require
from keras_textclf.layers.bert import BertEncoder
from keras_textclf.layers.transformer import EncoderBlock

# From the names in a Hugging Face config to those of EncoderBlock.
_ACTIVATIONS = {
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
    "silu": "silu",
    "swish": "silu",
}
_TOKENS_PER_BATCH = 2048


@dataclass(frozen=True, eq=False)
class BertCheckpoint:
    """A pretrained BERT: its WordPiece vocabulary, word vectors and encoder.

    `lowercase` says whether its reference tokenizer lowers case and strips accents. That of
    bert-base-chinese does neither, though its vocabulary has no Latin capitals: they are [UNK].
    """

    vocabulary: list[str] = field(repr=False)
    lowercase: bool
    max_length: int
    word_table: np.ndarray = field(repr=False)
    _original: BertEncoder = field(repr=False)

    def encoder(self, dropout: float = 0.1, name: str | None = None) -> BertEncoder:
        """A new, built encoder with its own copy of the pretrained weights."""
        options = {"dropout": dropout, "attention_dropout": dropout, "name": name}
        encoder = BertEncoder.from_config(self._original.get_config() | options)
        encoder.build((None, None, self.word_table.shape[1]))
        encoder.set_weights(self._original.get_weights())
        return encoder


def load_bert(preset: str | os.PathLike) -> BertCheckpoint:
    """Load a keras-hub preset name, an `hf://` name, or a folder in either format."""
    keras_hub = require("keras_hub", "bert")
    try:
        return _load(keras_hub, os.path.expanduser(preset))  # noqa: PTH111, Path mangles hf://
    except ImportError:
        raise
    except Exception as error:  # each hub and file format has error classes of its own
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        if reason.startswith("Unknown preset identifier"):
            reason = "it is not a folder, a keras-hub preset name or an hf:// name"
        raise InputError(f"cannot load the BERT preset '{preset}': {reason}") from error


def encoder_vectors(
    checkpoint: BertCheckpoint, pieces: Sequence[Sequence[int]], dim: int
) -> np.ndarray:
    """One vector per entry of ids: the encoder's mean output, centred and reduced by PCA.

    Columns past the number of principal components that exist are zero.
    """
    encoder = checkpoint.encoder()
    encoder.trainable = False
    pooled = np.zeros((len(pieces), checkpoint.word_table.shape[1]))
    lengths = np.array([min(len(ids), checkpoint.max_length) for ids in pieces], int)
    for length in np.unique(lengths[lengths > 0]):
        same = np.flatnonzero(lengths == length)
        for rows in np.array_split(same, -(-len(same) * length // _TOKENS_PER_BATCH)):
            ids = np.array([pieces[row][:length] for row in rows])
            states = encoder(checkpoint.word_table[ids], np.ones(ids.shape, bool))
            pooled[rows] = ops.convert_to_numpy(ops.mean(states, axis=1))
    pooled -= pooled.sum(axis=0) / max(len(pooled), 1)
    axes = np.linalg.eigh(pooled.T @ pooled).eigenvectors[:, ::-1][:, : min(dim, len(pooled))]
    # An eigenvector's sign is arbitrary and differs between LAPACK builds.
    axes = axes * np.sign(axes.sum(axis=0))
    return np.pad(pooled @ axes, ((0, 0), (0, dim - axes.shape[1]))).astype("float32")


def _load(keras_hub: Any, preset: str) -> BertCheckpoint:
    files = require("keras_hub.src.utils.preset_utils", "bert")
    config = files.load_json(preset, "config.json")
    kind = config.get("model_type") or config.get("class_name")
    if kind == "bert":
        activation = _ACTIVATIONS.get(config.get("hidden_act", "gelu"))
        if not activation or config.get("position_embedding_type", "absolute") != "absolute":
            raise ValueError("its hidden_act or position_embedding_type is not supported")
        vocabulary, lowercase = _hugging_face_vocabulary(files, preset)
        options = {"num_segments": config.get("type_vocab_size", 2)}
    elif kind == "BertBackbone":
        tokenizer = keras_hub.tokenizers.BertTokenizer.from_preset(preset)
        vocabulary, lowercase = list(tokenizer.get_vocabulary()), tokenizer.lowercase
        activation, options = "gelu_tanh", {}
    else:
        raise ValueError(f"its architecture is {kind}, not BERT")

    backbone = keras_hub.models.BertBackbone.from_preset(preset, **options)
    table = backbone.token_embedding.get_weights()[0]
    if len(vocabulary) > len(table):
        raise ValueError(f"it has {len(vocabulary)} word pieces and vectors for {len(table)}")
    encoder = _copy_encoder(backbone, activation, config.get("layer_norm_eps", 1e-12))
    table = table[: len(vocabulary)].astype("float32", copy=False)
    return BertCheckpoint(vocabulary, lowercase, backbone.max_sequence_length, table, encoder)


def _hugging_face_vocabulary(files: Any, preset: str) -> tuple[list[str], bool]:
    config = {}
    if files.check_file_exists(preset, "tokenizer_config.json"):
        config = files.load_json(preset, "tokenizer_config.json")
    kind = config.get("tokenizer_class") or "BertTokenizer"
    if not re.search("BertTokenizer|PreTrainedTokenizerFast|TokenizersBackend", kind):
        raise ValueError(f"its tokenizer is {kind}, not BERT's WordPiece")
    text = Path(files.get_file(preset, "vocab.txt")).read_text(encoding="utf-8")
    # Not splitlines(): the Chinese vocabulary has U+2028 as a word piece.
    vocabulary = text.removesuffix("\n").split("\n")
    cased = any(re.match("(##)?[A-Z]", piece) for piece in vocabulary)
    return vocabulary, bool(config.get("do_lower_case", not cased))


def _copy_encoder(backbone: Any, activation: str, epsilon: float) -> BertEncoder:
    encoder = BertEncoder(
        backbone.num_layers,
        backbone.num_heads,
        backbone.intermediate_dim,
        backbone.max_sequence_length,
        activation=activation,
        epsilon=epsilon,
    )
    encoder.build((None, None, backbone.hidden_dim))
    first_segment = backbone.segment_embedding.get_weights()[0][0]
    encoder.positions.set_weights([backbone.position_embedding.get_weights()[0] + first_segment])
    encoder.norm.set_weights(backbone.embeddings_layer_norm.get_weights())
    for block, source in zip(encoder.blocks, backbone.transformer_layers, strict=True):
        _copy_block(block, source, backbone.hidden_dim)
    return encoder


def _copy_block(block: EncoderBlock, source: Any, dim: int) -> None:
    attention = source._self_attention_layer
    for target, parts in (
        (block.qkv, (attention.query_dense, attention.key_dense, attention.value_dense)),
        (block.merge, (attention.output_dense,)),
    ):
        kernels, biases = zip(*(part.get_weights() for part in parts), strict=True)
        kernel = np.hstack([kernel.reshape(dim, dim) for kernel in kernels])
        target.set_weights([kernel, np.concatenate(biases, axis=None)])
    block.attention_norm.set_weights(source._self_attention_layer_norm.get_weights())
    block.expand.set_weights(source._feedforward_intermediate_dense.get_weights())
    block.contract.set_weights(source._feedforward_output_dense.get_weights())
    block.feed_forward_norm.set_weights(source._feedforward_layer_norm.get_weights())
