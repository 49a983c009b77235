"""A word vocabulary and its starting vectors, from whatever `embeddings=` was given."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from keras_textclf.errors import InputError
from keras_textclf.pretrained.bert import encoder_vectors, load_bert
from keras_textclf.pretrained.vectors import WordVectors, load_vectors, train_word2vec
from keras_textclf.text.arrays import NUMPY
from keras_textclf.text.featurizer import TextChunks
from keras_textclf.text.vocabulary import RESERVED_KEYS
from keras_textclf.text.wordpiece import WordPieceFeaturizer
from keras_textclf.text.words import WordFeaturizer

#: Rows read from a vector file, which lists the commonest words first.
MOST_VECTORS = 500_000
#: Of a source's commonest words, this many join the vocabulary though no training text has them.
EXTRA_WORDS, EXTRA_ENCODED_WORDS = 30_000, 8_000
_DIM = 128


def pretrained_words(
    source: Any, chunks: TextChunks, max_length: int | None, dim: int | None, seed: int
) -> tuple[WordFeaturizer, np.ndarray, float]:
    """The featurizer, a row of mean square 1 for each id, and the share of tokens with a vector."""
    if isinstance(source, str) and source == "word2vec":
        featurizer = WordFeaturizer.learn(chunks, max_length)
        vectors = train_word2vec(_Sentences(featurizer, chunks), dim or _DIM, seed)
        vectors = WordVectors(vectors.words, vectors.matrix - vectors.matrix.mean(axis=0))
    elif isinstance(source, str) and source.startswith("hf://"):
        vectors = _from_encoder(source, WordFeaturizer.learn(chunks, max_length), dim or _DIM)
    else:
        vectors = load_vectors(source, limit=MOST_VECTORS)
    width = vectors.matrix.shape[1]
    if dim not in (None, width):
        raise InputError(f"embedding_dim is {dim}, but embeddings has vectors of {width}.")

    # Where "Apple" and "apple" both have a vector, the first, and so the commoner, serves.
    lexicon, places = WordFeaturizer.of(vectors.words)
    featurizer = WordFeaturizer.learn(chunks, max_length, lexicon)
    featurizer = featurizer.extend(lexicon.select(np.arange(min(lexicon.size, EXTRA_WORDS))))
    found = lexicon.index.find(NUMPY, featurizer.keys, 0) - len(RESERVED_KEYS)
    known = found >= 0
    coverage = float(featurizer.counts[known].sum() / max(featurizer.counts.sum(), 1))
    if not coverage:
        raise InputError("embeddings has a vector for none of the texts' words.")
    rows = vectors.matrix[places[found[known]]]
    matrix = 0.25 * np.random.default_rng(seed).standard_normal((len(found), width), np.float32)
    matrix[known] = rows / (np.sqrt(np.mean(np.square(rows))) or 1)
    return featurizer, matrix, coverage


@dataclasses.dataclass
class _Sentences:
    featurizer: WordFeaturizer
    chunks: TextChunks

    def __iter__(self) -> Iterator[list[str]]:
        words = np.array(self.featurizer.words, object)
        for texts in self.chunks():
            ids, starts, lengths = self.featurizer.rows(texts)
            tokens = words[ids].tolist()
            yield from (tokens[at : at + size] for at, size in zip(starts, lengths, strict=True))


def _from_encoder(preset: str, featurizer: WordFeaturizer, dim: int) -> WordVectors:
    checkpoint = load_bert(preset)
    # A WordPiece vocabulary lists single letters first, then whole words from the commonest on.
    common = [piece for piece in checkpoint.vocabulary if piece.isalpha() and len(piece) > 1]
    words = list(dict.fromkeys([*featurizer.words[2:], *common[:EXTRA_ENCODED_WORDS]]))
    pieces = WordPieceFeaturizer.of(checkpoint.vocabulary, checkpoint.lowercase, 16)
    ids = pieces.pad(NUMPY, pieces.rows(words))
    return WordVectors(words, encoder_vectors(checkpoint, [row[row > 0] for row in ids], dim))
