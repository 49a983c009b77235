"""The linear peers: C++ fastText, and TF-IDF with a linear SVM."""

from collections.abc import Sequence

import fasttext
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from tools.speed.settings import CPP_FASTTEXT, THREADS
from tools.speed.sides.base import Side

_PREFIX = "__label__"


class Linear(Side):
    def build(self, name: str) -> None:
        """These have no untrained form."""
        self.finish(name)


class CppFastText(Linear):
    def _lines(self, texts: list[str]) -> list[str]:
        return [" ".join(self.data.tokens(text)) for text in texts]

    def finish(self, name: str) -> None:
        texts, labels = self.data.train
        path = self.scratch / "fasttext.txt"
        pairs = zip(self.data.columns(labels), self._lines(texts), strict=True)
        path.write_text("".join(f"{_PREFIX}{column} {line}\n" for column, line in pairs), "utf-8")
        self.model = fasttext.train_supervised(str(path), thread=THREADS, verbose=0, **CPP_FASTTEXT)

    def labels(self, texts: list[str]) -> Sequence[str]:
        found, _ = self.model.predict(self._lines(texts))
        return self.data.names[[int(best[len(_PREFIX) :]) for (best,) in found]]


class Svm(Linear):
    def finish(self, name: str) -> None:
        weights = TfidfVectorizer(
            tokenizer=self.data.tokens,
            token_pattern=None,
            lowercase=False,
            ngram_range=(1, 2),
            sublinear_tf=True,
        )
        self.model = make_pipeline(weights, LinearSVC()).fit(*self.data.train)

    def labels(self, texts: list[str]) -> Sequence[str]:
        return self.model.predict(texts)
