"""The word vectors beside a biLM, as in the paper. A small one reads a word's letters, and cannot
remember what each of thousands of words means."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, vstack
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from keras_textclf.data.examples import in_chunks
from keras_textclf.errors import InputError
from keras_textclf.files import PathLike, atomic
from keras_textclf.pretrained.latent import pair_counts, word_counts
from keras_textclf.text.arrays import NUMPY
from keras_textclf.text.characters import ElmoWordFeaturizer
from keras_textclf.text.vocabulary import PAD, UNKNOWN
from keras_textclf.text.words import UNSPELLED, WordFeaturizer

WORDS_FILE = "words.npz"
_MOST_WORDS, _LEAST_COUNT = 30_000, 5
#: The axes that come from the texts that a word is in, and from the words near it.
_TEXT_AXES, _NEIGHBOUR_AXES = 96, 96
#: Neighbours are this near, once the words with more than this share of the text are taken out.
_WINDOW, _STOP_SHARE = 4, 0.002


class ElmoWords(NamedTuple):
    #: Each word's hash. None is spelled out.
    keys: np.ndarray
    #: With a mean square of about 1.
    vectors: np.ndarray

    @classmethod
    def learn(cls, texts: Sequence[str], seed: int) -> Self:
        """Of common words that more than one text has."""
        featurizer = ElmoWordFeaturizer.learn(lambda: in_chunks(texts), None)
        is_kept = (featurizer.counts >= _LEAST_COUNT) & (np.array(featurizer.words) != UNSPELLED)
        is_kept[[PAD, UNKNOWN]] = True
        featurizer = featurizer.select(np.flatnonzero(is_kept)[:_MOST_WORDS])
        counts = vstack([word_counts(featurizer, chunk) for chunk in in_chunks(texts)])
        of_texts = _reduced(
            TfidfTransformer(sublinear_tf=True).fit_transform(counts).T, _TEXT_AXES, seed
        )
        weights = 1 / np.sqrt(np.arange(_TEXT_AXES) + 5)  # The first axes say most.
        of_neighbours = _reduced(_associations(featurizer, texts), _NEIGHBOUR_AXES, seed)
        vectors = np.hstack([of_texts * weights / np.sqrt(np.mean(weights**2)), of_neighbours])
        return cls(featurizer.keys[UNKNOWN + 1 :], vectors[UNKNOWN + 1 :])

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


def _associations(featurizer: WordFeaturizer, texts: Sequence[str]) -> csr_array:
    """The positive pointwise mutual information of each word and neighbour (Levy et al. 2015)."""
    is_content = featurizer.counts <= _STOP_SHARE * featurizer.counts.sum()
    is_content[[PAD, UNKNOWN]] = False
    shape = featurizer.size, featurizer.size
    pairs = csr_array(shape, dtype=np.float32)
    for chunk in in_chunks(texts):
        ids = featurizer.encode_texts(chunk).values
        owners, ids = np.cumsum(ids == PAD)[is_content[ids]], ids[is_content[ids]]
        for gap in range(1, _WINDOW + 1):
            in_one_text = owners[:-gap] == owners[gap:]
            pairs += pair_counts(ids[:-gap][in_one_text], ids[gap:][in_one_text], shape)
    pairs = (pairs + pairs.T).tocoo()
    totals = pairs.sum(axis=1)
    shares = totals**0.75 / max(np.sum(totals**0.75), 1)
    pairs.data = np.maximum(np.log(pairs.data / totals[pairs.row] / shares[pairs.col]), 0)
    return pairs.tocsr()


def _reduced(matrix: csr_array, dim: int, seed: int) -> np.ndarray:
    """Each row along the main axes, with a mean square of 1. The first axis is left out, since it
    only says how common a word is."""
    axes, strengths, _ = randomized_svd(matrix, dim + 1, n_iter=4, random_state=seed % 2**32)
    vectors = np.zeros((len(axes), dim), np.float32)
    vectors[:, : len(strengths) - 1] = (axes * np.sqrt(strengths))[:, 1:]
    vectors[matrix @ np.ones(matrix.shape[1]) == 0] = 0
    return normalize(vectors) * dim**0.5
