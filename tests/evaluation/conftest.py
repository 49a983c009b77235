import csv
from importlib.resources import files

import numpy as np
import pytest

from keras_textclf.heads import MultiLabel, SingleLabel
from keras_textclf.runtime.predictor import Predictor
from keras_textclf.text.scanning import token_spans


class WordWeights(Predictor):
    """A model whose logits are the sum of a known vector for each word."""

    def __init__(self, weights, label_names, multi_label=False):
        self.weights, self.head = weights, (MultiLabel if multi_label else SingleLabel)(label_names)
        self.thresholds = self.head.default_thresholds
        self.calls = []

    @staticmethod
    def words(text):
        return [text[start:end].lower() for start, end in token_spans(text)]

    def predict(self, texts):
        self.calls.append(texts)
        logits = np.zeros((len(texts), len(self.label_names)), np.float32)
        for row, text in zip(logits, texts, strict=True):
            for word in self.words(text):
                row += self.weights.get(word, 0)
        return self.head.probabilities(logits)


@pytest.fixture(scope="session")
def word_model():
    return WordWeights


@pytest.fixture(scope="session")
def demo_rows():
    with files("keras_textclf.cli").joinpath("demo_messages.csv").open(encoding="utf-8") as file:
        return [(row["text"], row["label"]) for row in csv.DictReader(file)]


@pytest.fixture(scope="session")
def demo_model(demo_rows):
    """Naive Bayes, trained on all but the last 100 demo messages."""
    names = sorted({label for _, label in demo_rows})
    counts = {}
    for text, label in demo_rows[:-100]:
        for word in WordWeights.words(text):
            counts.setdefault(word, np.full(len(names), 0.5))[names.index(label)] += 1
    totals = sum(counts.values())
    return WordWeights({word: np.log(count / totals) for word, count in counts.items()}, names)
