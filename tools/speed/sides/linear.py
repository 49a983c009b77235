"""The linear peers: C++ fastText, and TF-IDF with a linear SVM."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import fasttext
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from tools.speed.settings import CPP_FASTTEXT, THREADS
from tools.speed.sides.base import Side

_PREFIX = "__label__"
Tokenizer = Callable[[str], list[str]]
Classifier = Callable[[list[str]], Sequence[str]]


def fit_cpp(
    texts: list[str], labels: list[str], tokens: Tokenizer, settings: dict[str, Any]
) -> Classifier:
    def lines(texts: list[str]) -> list[str]:
        return [" ".join(tokens(text)) for text in texts]

    def classify(texts: list[str]) -> Sequence[str]:
        return names[[int(best[len(_PREFIX) :]) for (best,) in model.predict(lines(texts))[0]]]

    names, columns = np.unique(labels, return_inverse=True)
    with tempfile.TemporaryDirectory() as folder:
        pairs = zip(columns, lines(texts), strict=True)
        path = Path(folder, "train.txt")
        path.write_text("".join(f"{_PREFIX}{column} {line}\n" for column, line in pairs), "utf-8")
        model = fasttext.train_supervised(str(path), thread=THREADS, verbose=0, **settings)
    return classify


def fit_svm(texts: list[str], labels: list[str], tokens: Tokenizer) -> Classifier:
    weights = TfidfVectorizer(
        tokenizer=tokens, token_pattern=None, lowercase=False, ngram_range=(1, 2), sublinear_tf=True
    )
    return make_pipeline(weights, LinearSVC()).fit(texts, labels).predict


class Linear(Side):
    def build(self, name: str) -> None:
        """These have no untrained form."""
        self.finish(name)

    def labels(self, texts: list[str]) -> Sequence[str]:
        return self.model(texts)


class CppFastText(Linear):
    def finish(self, name: str) -> None:
        self.model = fit_cpp(*self.data.train, self.data.tokens, CPP_FASTTEXT)


class Svm(Linear):
    def finish(self, name: str) -> None:
        self.model = fit_svm(*self.data.train, self.data.tokens)
