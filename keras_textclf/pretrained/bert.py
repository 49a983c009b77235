"""Loading a pretrained encoder, and what it makes of single words."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from keras import ops

from keras_textclf.errors import InputError
from keras_textclf.files import PathLike
from keras_textclf.layers.bert import BertEncoder
from keras_textclf.pretrained import keras_hub_presets
from keras_textclf.pretrained.families import get_family
from keras_textclf.pretrained.repository import open_repository
from keras_textclf.pretrained.tokenizer_files import read_vocabulary
from keras_textclf.pretrained.weights import Weights

_TOKENS_PER_BATCH = 2048


@dataclass(frozen=True, eq=False)
class BertCheckpoint:
    """A pretrained BERT: its WordPiece vocabulary, word vectors and encoder."""

    vocabulary: list[str] = field(repr=False)
    lowercase: bool
    max_length: int
    word_table: np.ndarray = field(repr=False)
    encoder: BertEncoder = field(repr=False)


def load_bert(preset: PathLike, layers: int | None = None, dropout: float = 0.0) -> BertCheckpoint:
    """Load a Hugging Face name, a keras-hub name or a folder, with its first `layers` layers."""
    try:
        return _load(preset, layers, dropout)
    except (ImportError, MemoryError):
        raise
    except KeyError as error:
        raise InputError(f"cannot load the encoder '{preset}': its files lack {error}") from error
    except Exception as error:  # Each hub and file format has error classes of its own.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"cannot load the encoder '{preset}': {reason}") from error


def _load(preset: PathLike, layers: int | None, dropout: float) -> BertCheckpoint:
    if keras_hub_presets.is_keras_hub_name(preset):
        return _from_keras_hub(str(preset), layers, dropout)
    repository = open_repository(preset)
    config = repository.json("config.json")
    if not config:
        raise repository.missing("config.json")
    if config.get("class_name") == "BertBackbone":
        return _from_keras_hub(repository.name, layers, dropout)
    family = get_family(config.get("model_type") or config.get("class_name"))
    vocabulary = read_vocabulary(repository)
    weights = Weights(repository, family.PREFIX)
    return _checkpoint(*vocabulary, *family.read(config, weights, layers, dropout))


def _from_keras_hub(preset: str, layers: int | None, dropout: float) -> BertCheckpoint:
    vocabulary = keras_hub_presets.read_vocabulary(preset)
    return _checkpoint(*vocabulary, *keras_hub_presets.read(preset, layers, dropout))


def _checkpoint(
    vocabulary: list[str], lowercase: bool, table: np.ndarray, encoder: BertEncoder
) -> BertCheckpoint:
    if len(vocabulary) > len(table):
        raise InputError(f"it has {len(vocabulary)} word pieces and vectors for {len(table)}")
    max_length = encoder.positions.max_length
    return BertCheckpoint(vocabulary, lowercase, max_length, table[: len(vocabulary)], encoder)


def encoder_vectors(
    checkpoint: BertCheckpoint, pieces: Sequence[Sequence[int]], dim: int
) -> np.ndarray:
    """One vector per entry of ids: the encoder's mean output, centred and reduced by PCA.

    Columns past the number of principal components that exist are zero.
    """
    pooled = np.zeros((len(pieces), checkpoint.word_table.shape[1]))
    lengths = np.array([min(len(ids), checkpoint.max_length) for ids in pieces], int)
    for length in np.unique(lengths[lengths > 0]):
        same = np.flatnonzero(lengths == length)
        for rows in np.array_split(same, -(-len(same) * length // _TOKENS_PER_BATCH)):
            ids = np.array([pieces[row][:length] for row in rows])
            states = checkpoint.encoder(checkpoint.word_table[ids], np.ones(ids.shape, bool))
            pooled[rows] = ops.convert_to_numpy(ops.mean(states, axis=1))
    pooled -= pooled.sum(axis=0) / max(len(pooled), 1)
    axes = np.linalg.eigh(pooled.T @ pooled).eigenvectors[:, ::-1][:, : min(dim, len(pooled))]
    # An eigenvector's sign is arbitrary and differs between LAPACK builds.
    axes = axes * np.sign(axes.sum(axis=0))
    return np.pad(pooled @ axes, ((0, 0), (0, dim - axes.shape[1]))).astype("float32")
