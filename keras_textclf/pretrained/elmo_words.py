"""The word vectors beside a biLM, as in the paper. A small one reads a word's letters, and cannot
remember what each of thousands of words means."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from keras_textclf.data.examples import in_chunks
from keras_textclf.errors import InputError
from keras_textclf.files import PathLike, atomic
from keras_textclf.pretrained.latent import latent_vectors
from keras_textclf.text.arrays import NUMPY
from keras_textclf.text.characters import ElmoWordFeaturizer
from keras_textclf.text.vocabulary import PAD, UNKNOWN
from keras_textclf.text.words import UNSPELLED, WordFeaturizer

WORDS_FILE = "words.npz"
_DIM, _MOST_WORDS, _LEAST_COUNT = 128, 30_000, 5


class ElmoWords(NamedTuple):
    #: Each word's hash. None is spelled out.
    keys: np.ndarray
    #: With a mean square of 1.
    vectors: np.ndarray

    @classmethod
    def learn(cls, texts: Sequence[str], seed: int) -> Self:
        """Of common words that more than one text has; none if the texts have no structure."""
        featurizer, words = ElmoWordFeaturizer.learn_with_words(lambda: in_chunks(texts), None)
        is_kept = (featurizer.counts >= _LEAST_COUNT) & (np.array(featurizer.words) != UNSPELLED)
        is_kept[[PAD, UNKNOWN]] = True
        ids = np.flatnonzero(is_kept)[:_MOST_WORDS]
        featurizer, words = featurizer.select(ids), [words[i] for i in ids]
        vectors = latent_vectors(featurizer, words, lambda: in_chunks(texts), _DIM, seed, np.inf)
        vectors *= (np.arange(_DIM) + 5) ** -0.5  # The first axes say most.
        found = vectors.any(axis=1)
        size = np.sqrt(np.square(vectors).sum() / max(vectors[found].size, 1))
        return cls(featurizer.keys[found], vectors[found] / size)

    def save(self, folder: Path) -> None:
        with atomic(folder / WORDS_FILE) as draft:
            np.savez(draft, keys=self.keys, vectors=self.vectors.astype(np.float16))

    @classmethod
    def load(cls, source: PathLike) -> Self | None:
        """Those in the folder of a biLM, if it has any."""
        path = Path(source).expanduser() / WORDS_FILE
        if not path.is_file():
            return None
        try:
            with np.load(path) as saved:
                words = cls(saved["keys"], saved["vectors"].astype(np.float32))
        except Exception as error:  # NumPy, zipfile and zlib have error classes of their own
            raise InputError(f"{path} is damaged. Restore it, or delete it: {error}") from error
        return words if len(words.keys) else None

    def added_to(self, featurizer: WordFeaturizer) -> tuple[WordFeaturizer, np.ndarray]:
        """The featurizer with these words after its own, and a vector or zeros for each id."""
        others = replace(WordFeaturizer.of_hashes(self.keys), folding=featurizer.folding)
        featurizer = featurizer.extend(others)
        table = np.zeros((featurizer.size, self.vectors.shape[1]), np.float32)
        table[featurizer.index.find(NUMPY, self.keys, PAD)] = self.vectors
        return featurizer, table
