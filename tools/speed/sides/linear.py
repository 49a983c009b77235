"""The linear peers: C++ fastText, and TF-IDF with a linear SVM. Each imports only its own library.

`python -m tools.speed.sides.linear {svm,cpp} FILE OUT` is the script that a user would write.
"""

import multiprocessing
import pickle
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from keras_textclf.allocator import keep_freed_memory, return_freed_memory
from tools.speed.data import is_chinese, read_rows, spaced
from tools.speed.settings import CPP_FASTTEXT, SHORT_CPP, THREADS
from tools.speed.sides.base import Classifier, Side, answering

_PREFIX = "__label__"
Tokenizer = Callable[[str], list[str]]


def fit_cpp(
    texts: list[str],
    labels: list[str],
    tokens: Tokenizer | None,
    settings: dict[str, Any],
    out: str | None = None,
) -> Classifier:
    """Without `tokens`, the texts have spaces between their tokens already."""
    import fasttext

    def lines(texts: list[str]) -> list[str]:
        return [" ".join(tokens(text)) for text in texts] if tokens else texts

    def classify(texts: list[str]) -> Sequence[str]:
        return [label_of[best] for (best,) in model.predict(lines(texts))[0]]

    marks = {label: f"{_PREFIX}{number}" for number, label in enumerate(sorted(set(labels)))}
    label_of = {mark: label for label, mark in marks.items()}
    with tempfile.TemporaryDirectory() as folder:
        pairs = zip(labels, lines(texts), strict=True)
        path = Path(folder, "train.txt")
        path.write_text("".join(f"{marks[label]} {line}\n" for label, line in pairs), "utf-8")
        return_freed_memory()
        model = fasttext.train_supervised(str(path), thread=THREADS, verbose=0, **settings)
    if out:
        model.save_model(out)
    return classify


def fit_svm(texts: list[str], labels: list[str], tokens: Tokenizer) -> Classifier:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    weights = TfidfVectorizer(
        tokenizer=tokens, token_pattern=None, lowercase=False, ngram_range=(1, 2), sublinear_tf=True
    )
    return make_pipeline(weights, LinearSVC()).fit(texts, labels).predict


class Linear(Side):
    #: The side that forked workers classify with.
    shared: ClassVar["Linear"]

    def build(self) -> None:
        texts, labels = self.run.train
        self.chinese = is_chinese(texts)
        self.model = self._trained(spaced(texts, self.chinese), labels)

    def _trained(self, lines: list[str], labels: list[str]) -> Classifier:
        raise NotImplementedError

    def classify(self, texts: list[str]) -> Sequence[str]:
        return self.model(spaced(texts, self.chinese))

    def quickest(self, requests: list[list[str]]) -> tuple[Classifier, str]:
        """Both libraries hold Python's lock as they predict, so more cores take more processes."""
        if len(requests[0]) < THREADS or THREADS == 1:
            return self.classify, ""
        Linear.shared = self
        pool = multiprocessing.get_context("fork").Pool(THREADS)

        def in_processes(texts: list[str]) -> list[str]:
            size = -(-len(texts) // THREADS)
            parts = [texts[start : start + size] for start in range(0, len(texts), size)]
            return [label for part in pool.map(_classify, parts) for label in part]

        ways = (self.classify, "one process"), (in_processes, f"{THREADS} processes")
        return min(ways, key=lambda way: min(answering(way[0], requests) for _ in range(3)))


def _classify(texts: list[str]) -> list[str]:
    return list(Linear.shared.classify(texts))


class CppFastText(Linear):
    def _trained(self, lines: list[str], labels: list[str]) -> Classifier:
        settings = CPP_FASTTEXT | {"seed": self.run.seed}
        if self.run.side == SHORT_CPP:
            settings["epoch"] = 5
        return fit_cpp(lines, labels, None, settings)


class Svm(Linear):
    def _trained(self, lines: list[str], labels: list[str]) -> Classifier:
        return fit_svm(lines, labels, str.split)


def main(kind: str, path: str, out: str) -> None:
    keep_freed_memory()
    texts, labels = read_rows(Path(path))
    lines = spaced(texts, is_chinese(texts))
    if kind == "cpp":
        fit_cpp(lines, labels, None, CPP_FASTTEXT, out)
    else:
        Path(out).write_bytes(pickle.dumps(fit_svm(lines, labels, str.split).__self__))


if __name__ == "__main__":
    main(*sys.argv[1:])
