"""Learning from unlabelled texts, by giving a second model the first one's guesses at them."""

from collections.abc import Iterator
from time import monotonic

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import safe_sparse_dot

from keras_textclf.classifier import TextClassifier
from keras_textclf.core.network import FROZEN
from keras_textclf.data.corpus import Corpus
from keras_textclf.data.examples import Examples, in_chunks
from keras_textclf.errors import InputError
from keras_textclf.layers.base import layers_of
from keras_textclf.layers.lookup import Frozen
from keras_textclf.models._task import Lessons
from keras_textclf.search.pacing import NO_TIME
from keras_textclf.search.trials import Split
from keras_textclf.text.ngrams import NgramFeaturizer
from keras_textclf.text.vocabulary import UNKNOWN
from keras_textclf.training.forecast import seconds_per_text

#: Fewer teach nothing, and finding neighbours takes time in the square of their number.
LEAST_TEXTS, MOST_TEXTS = 50, 12_000
_NEIGHBOURS, _COMPARED_TOKENS, _BLOCK = 10, 128, 1000
#: Rounds of matching the guesses to the labels' shares, and of averaging them over neighbours.
_BALANCING_ROUNDS, _SMOOTHING_ROUNDS = 20, 2
#: What the averaged guesses' logits are multiplied by, and how many guesses a true label is worth.
_SHARPENING, _TRUE_WEIGHT = 3.0, 3.0


class Pile:
    def __init__(self, texts: list[str], split: Split) -> None:
        self.split, labelled = split, set(split.texts)
        texts = [text for text in dict.fromkeys(texts) if text.strip() and text not in labelled]
        chosen = np.random.default_rng(split.seed).permutation(len(texts))[:MOST_TEXTS]
        self.texts = [texts[row] for row in chosen]
        #: What a frozen encoder makes of the rows of `lessons`, once one has read them.
        self.features: Corpus | None = None
        self._neighbours: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def chunks(self) -> Iterator[list[str]]:
        """The texts of `lessons`."""
        return in_chunks(self.split.texts + self.texts)

    def prepare(self, teacher: TextClassifier, deadline: float) -> float:
        """Refuse a teacher that is too slow, and let a frozen one encode the texts, for every
        frozen model to come. Returns the seconds that this took."""
        started = monotonic()
        if self.features is None or not _is_frozen(teacher):
            corpus = Corpus.of(teacher.featurizers, self.split.texts + self.texts)
            reading = seconds_per_text(teacher, corpus) * len(self)
            if started + reading * (1.2 if _is_frozen(teacher) else 2) > deadline:
                raise InputError(NO_TIME)
            if _is_frozen(teacher):
                self.features = corpus.features(teacher.runner("frozen"), FROZEN)
                vectors = self.features.arrays(self._own_rows)[FROZEN][:, 0]
                self._neighbours = _nearest(normalize(vectors))
        return monotonic() - started

    @property
    def _own_rows(self) -> np.ndarray:
        return len(self.split.texts) + np.arange(len(self))

    @property
    def weights(self) -> np.ndarray:
        """For the rows of `lessons`."""
        return np.repeat([_TRUE_WEIGHT, 1], [len(self.split.texts), len(self)])

    def lessons(self, teacher: TextClassifier) -> Lessons:
        """The labelled rows, in their places, and then the pile with the teacher's guesses.

        A model of few rows gives some labels too often, and is led astray by single words. So its
        guesses are moved towards the labels' shares, and averaged over texts that are worded alike
        or, once an encoder has read them, that mean the like. They go only half the way, since
        people pick as many examples of a rare label as of a common one.
        """
        head = self.split.head
        truth = head.dense(head.encode(self.split.labels))
        if self.features is not None and _is_frozen(teacher):
            logits = self.features.map(teacher.runner("tail"), self._own_rows) / teacher.temperature
        else:
            logits = head.logits(teacher.predict(self.texts))
        shift = np.zeros(len(head.names), np.float32)
        for _ in range(_BALANCING_ROUNDS):
            shift += np.log(truth.mean(axis=0) / head.probabilities(logits + shift).mean(axis=0))
        guesses = head.probabilities(logits + shift / 2)
        if self._neighbours is None:
            self._neighbours = _nearest(_tf_idf(self.texts))
        for _ in range(_SMOOTHING_ROUNDS):
            around = sum(guesses[column] for column in self._neighbours.T) / _NEIGHBOURS
            guesses = (guesses + around) / 2
        targets = np.concatenate([truth, head.probabilities(_SHARPENING * head.logits(guesses))])
        return Lessons(Examples(self.split.texts + self.texts, targets), head)


def _is_frozen(model: TextClassifier) -> bool:
    """Whether it is a head on a pretrained encoder's vector."""
    return any(layer.output.shape[1] == 1 for layer in layers_of(model, Frozen))


def _tf_idf(texts: list[str]) -> csr_array:
    featurizer = NgramFeaturizer.learn(lambda: in_chunks(texts), _COMPARED_TOKENS, [1, 4])
    ids = Corpus.of({"ids": featurizer}, texts).arrays(np.arange(len(texts)))["ids"]
    rows = np.nonzero(ids > UNKNOWN)[0].astype(np.int32)
    counts = csr_array(
        (np.ones(len(rows), np.float32), (rows, ids[ids > UNKNOWN])), (len(texts), featurizer.size)
    )
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts)


def _nearest(vectors: np.ndarray | csr_array) -> np.ndarray:
    """For each vector of length 1, the positions of those most like it, its own among them."""
    found = []
    for start in range(0, vectors.shape[0], _BLOCK):
        similarities = safe_sparse_dot(
            vectors[start : start + _BLOCK], vectors.T, dense_output=True
        )
        best = np.argpartition(-similarities, _NEIGHBOURS - 1, axis=1)[:, :_NEIGHBOURS]
        # A text with too few words in common with others stands in for the missing ones itself.
        own = np.arange(start, start + len(best))[:, None]
        found.append(np.where(np.take_along_axis(similarities, best, 1) > 0, best, own))
    return np.concatenate(found)
