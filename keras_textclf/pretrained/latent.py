"""Starting vectors from the training texts alone, by latent semantic analysis (Deerwester et al.
1990). Words that occur in the same texts, or that begin alike, start near each other."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array, hstack, vstack
from sklearn.utils.extmath import randomized_svd

from keras_textclf.text.vocabulary import UNKNOWN
from keras_textclf.text.words import WordFeaturizer, stem_numbers

#: With more tokens than this, the analysis would be slow, and training can do without it.
_MOST_TOKENS = 3_000_000
#: Where words go together only by chance, this many axes are about as strong as each other. The
#: vectors would then be noise, which drowns out the word that marks a rare label.
_LEADING_AXES, _LEAST_FALL = 10, 1.2


def latent_vectors(
    words: Sequence[str], counts: Iterable[csr_array], tokens: int, dim: int, seed: int
) -> np.ndarray:
    """For each id, spelled as in `words`: its vector plus its stem's. Each of those has a root
    mean square from 0, if the texts say nothing about it, to 1. `counts` are blocks of
    [texts, ids], with `tokens` in all."""
    vectors = np.zeros((len(words), dim), np.float32)
    if not 0 < tokens <= _MOST_TOKENS:
        return vectors
    # A tenth of a second, which fastText is spared.
    from sklearn.feature_extraction.text import TfidfTransformer

    ids, stems = np.arange(len(words)), stem_numbers(words)
    parts = hstack([pair_counts(ids, x, (len(ids), int(x.max()) + 1)) for x in (ids, stems)], "csr")
    texts = vstack(list(counts)) @ parts
    weighted = TfidfTransformer(sublinear_tf=True).fit_transform(texts)
    _, strengths, axes = randomized_svd(weighted, dim, n_iter=2, random_state=seed % 2**32)
    # The first axis only says how common a word is.
    strengths, axes = strengths[1:], axes[1:]
    if len(strengths) < _LEADING_AXES or strengths[0] < _LEAST_FALL * strengths[_LEADING_AXES - 1]:
        return vectors
    found = axes.T * np.sqrt(strengths)
    sizes = np.sqrt(np.square(found).sum(axis=1, keepdims=True) / dim)
    vectors[:, : found.shape[1]] = parts @ (found / (sizes + np.median(sizes) + 1e-6))
    vectors[: UNKNOWN + 1] = 0
    return vectors


def word_counts(featurizer: WordFeaturizer, texts: Sequence[str]) -> csr_array:
    """[texts, ids], of the words that it knows."""
    ids, _, lengths = featurizer.encode_texts(texts)
    rows, is_word = np.repeat(np.arange(len(lengths)), lengths + 1), ids > UNKNOWN
    return pair_counts(rows[is_word], ids[is_word], (len(texts), featurizer.size))


def pair_counts(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    cells = rows.astype(np.int32), columns.astype(np.int32)
    return csr_array((np.ones(len(rows), np.float32), cells), shape)
