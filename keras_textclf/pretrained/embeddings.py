"""A word vocabulary and its starting vectors, from whatever `embeddings=` was given."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from keras_textclf.errors import InputError
from keras_textclf.pretrained.encoders import load_encoder
from keras_textclf.pretrained.vectors import WordVectors, load_vectors, train_word2vec
from keras_textclf.text.arrays import NUMPY, code_points
from keras_textclf.text.featurizer import TextChunks
from keras_textclf.text.ragged import Ragged
from keras_textclf.text.scanning import scan
from keras_textclf.text.unicode import word_folding
from keras_textclf.text.vocabulary import RESERVED_KEYS
from keras_textclf.text.words import WordFeaturizer

#: Vectors read from a vector file, which lists the commonest words first.
MOST_VECTORS = 500_000
#: Of a source's commonest words, this many join the vocabulary though no training text has them.
EXTRA_WORDS, EXTRA_ENCODED_WORDS = 30_000, 8_000
_DIM = 128


def pretrained_words(
    source: Any, chunks: TextChunks, max_length: int | None, dim: int | None, seed: int
) -> tuple[WordFeaturizer, np.ndarray, float]:
    """The featurizer, a vector of mean square 1 for each id, and the share of tokens with one."""
    vectors = source_vectors(source, chunks, dim, seed)
    width = vectors.matrix.shape[1]
    if dim not in (None, width):
        raise InputError(f"embedding_dim is {dim}, but embeddings has vectors of {width}.")

    # Where "Apple" and "apple" both have a vector, the first, and so the commoner, serves.
    lexicon, places = WordFeaturizer.of(vectors.words)
    featurizer = WordFeaturizer.learn(chunks, max_length, lexicon)
    extra = _plain_words([vectors.words[place] for place in places[:EXTRA_WORDS]])
    featurizer = featurizer.extend(lexicon.select(np.flatnonzero(extra) + len(RESERVED_KEYS)))
    found = lexicon.index.find(NUMPY, featurizer.keys, 0) - len(RESERVED_KEYS)
    known = found >= 0
    coverage = float(featurizer.counts[known].sum() / max(featurizer.counts.sum(), 1))
    if not coverage:
        raise InputError("embeddings has a vector for none of the texts' words.")
    given = vectors.matrix[places[found[known]]]
    matrix = 0.25 * np.random.default_rng(seed).standard_normal((len(found), width), np.float32)
    matrix[known] = given / (np.sqrt(np.mean(np.square(given))) or 1)
    return featurizer, matrix, coverage


def source_vectors(source: Any, chunks: TextChunks, dim: int | None, seed: int) -> WordVectors:
    """The vectors that `embeddings=source` stands for."""
    if isinstance(source, str) and source == "word2vec":
        featurizer, words = WordFeaturizer.learn_with_words(chunks, None)
        vectors = train_word2vec(_Sentences(featurizer, words, chunks), dim or _DIM, seed)
        return WordVectors(vectors.words, vectors.matrix - vectors.matrix.mean(axis=0))
    if isinstance(source, str) and source.startswith("hf://"):
        return _from_encoder(source, WordFeaturizer.learn_with_words(chunks, None)[1], dim or _DIM)
    return load_vectors(source, limit=MOST_VECTORS)


def _plain_words(words: list[str]) -> np.ndarray:
    """Which of `words` are no identifiers. One joins a vocabulary only if many texts have it."""
    tokens = scan(NUMPY, word_folding(), code_points(words))
    starts = Ragged.split(NUMPY, None, tokens.is_end).starts
    return ~tokens.is_identifier[starts[: len(words)]]


@dataclasses.dataclass
class _Sentences:
    featurizer: WordFeaturizer
    words: list[str]
    chunks: TextChunks

    def __iter__(self) -> Iterator[list[str]]:
        words = np.array(self.words, object)
        for texts in self.chunks():
            ids, starts, lengths = self.featurizer.encode_texts(texts)
            tokens = words[ids].tolist()
            yield from (tokens[at : at + size] for at, size in zip(starts, lengths, strict=True))


def _from_encoder(preset: str, vocabulary: list[str], dim: int) -> WordVectors:
    checkpoint = load_encoder(preset)
    common = checkpoint.words[:EXTRA_ENCODED_WORDS]
    words = list(dict.fromkeys([*vocabulary[len(RESERVED_KEYS) :], *common]))
    return WordVectors(words, checkpoint.word_vectors(words, dim))
