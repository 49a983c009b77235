"""Loading a pretrained encoder, and what it makes of single words."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from keras import ops

from keras_textclf.errors import InputError
from keras_textclf.files import PathLike
from keras_textclf.layers.bert import Encoder
from keras_textclf.pretrained import keras_hub_presets
from keras_textclf.pretrained.families import get_family
from keras_textclf.pretrained.repository import open_repository
from keras_textclf.pretrained.tokenizer_files import Tokenizer, read_tokenizer
from keras_textclf.pretrained.weights import Weights
from keras_textclf.text.arrays import NUMPY
from keras_textclf.text.pieces import PieceFeaturizer

_TOKENS_PER_BATCH = 2048
_TOKENS_PER_WORD = 16


@dataclass(frozen=True, eq=False, repr=False)
class Checkpoint:
    featurizer: PieceFeaturizer
    #: A vector for each of the featurizer's ids.
    word_table: np.ndarray
    encoder: Encoder
    #: The vocabulary's whole words, from the commonest on.
    words: Sequence[str] = ()

    def hidden_states(self, ids: np.ndarray) -> np.ndarray:
        return ops.convert_to_numpy(self.encoder(self.word_table[ids], ids > 0))

    def mean_states(self, ids: np.ndarray) -> np.ndarray:
        """Each text's mean output. No layer is run on padding."""
        lengths = np.count_nonzero(ids, axis=1)
        pooled = np.zeros((len(ids), self.encoder.width))
        for length in np.unique(lengths):
            same = np.flatnonzero(lengths == length)
            for rows in np.array_split(same, -(-len(same) * length // _TOKENS_PER_BATCH)):
                pooled[rows] = self.hidden_states(ids[rows, :length]).mean(axis=1)
        return pooled

    def word_vectors(self, words: Sequence[str], dim: int) -> np.ndarray:
        """The encoder's mean output for each word by itself, centred and reduced by PCA.

        Columns past the number of principal components that exist are zero.
        """
        pieces = dataclasses.replace(self.featurizer, max_length=_TOKENS_PER_WORD, tail_length=0)
        # Byte-level BPE knows a whole word by the space before it. The others ignore that.
        ids = pieces.pad(NUMPY, pieces.encode_texts([f" {word}" for word in words]))[: len(words)]
        pooled = self.mean_states(ids)
        pooled -= pooled.sum(axis=0) / max(len(pooled), 1)
        axes = np.linalg.eigh(pooled.T @ pooled).eigenvectors[:, ::-1][:, : min(dim, len(pooled))]
        # An eigenvector's sign is arbitrary and differs between LAPACK builds.
        axes = axes * np.sign(axes.sum(axis=0))
        return np.pad(pooled @ axes, ((0, 0), (0, dim - axes.shape[1]))).astype("float32")


def load_encoder(preset: PathLike, layers: int | None = None, dropout: float = 0.0) -> Checkpoint:
    """Load a Hugging Face name, a keras-hub name or a folder, with its first `layers` layers."""
    try:
        tokenizer, table, encoder = _read(preset, layers, dropout)
        size = tokenizer.featurizer.size
        if size > len(table):
            raise InputError(f"it has {size} word pieces and vectors for {len(table)}")
    except (ImportError, MemoryError):
        raise
    except KeyError as error:
        raise InputError(f"cannot load the encoder '{preset}': its files lack {error}") from error
    except Exception as error:  # Each hub and file format has error classes of its own.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"cannot load the encoder '{preset}': {reason}") from error
    featurizer = dataclasses.replace(tokenizer.featurizer, max_length=encoder.max_length)
    return Checkpoint(featurizer, table[tokenizer.order], encoder, tokenizer.words)


def _read(
    preset: PathLike, layers: int | None, dropout: float
) -> tuple[Tokenizer, np.ndarray, Encoder]:
    if keras_hub_presets.is_keras_hub_name(preset):
        return keras_hub_presets.read(str(preset), layers, dropout)
    repository = open_repository(preset)
    config = repository.json("config.json")
    if not config:
        raise repository.missing("config.json")
    if config.get("class_name") == "BertBackbone":
        return keras_hub_presets.read(repository.name, layers, dropout)
    family = get_family(config.get("model_type") or config.get("class_name"))
    tokenizer = read_tokenizer(repository)
    table, encoder = family.read(config, Weights(repository, family.PREFIX), layers, dropout)
    return tokenizer, table, encoder
