import itertools

import pytest

from tests.samples import build_tiny


@pytest.mark.parametrize("positions", ["biases", "sinusoids"])
def test_it_learns_labels_that_depend_only_on_word_order(positions):
    pairs = list(itertools.product(["", "so", "well then"], ["", "today", "at the park"]))
    orders = {"news": "man bites dog", "none": "dog bites man"}
    rows = [(f"{a} {text} {b}", label) for label, text in orders.items() for a, b in pairs]
    texts, labels = map(list, zip(*rows, strict=True))
    options = {"dropout": 0.0, "embedding_dropout": 0.0, "learning_rate": 0.01}
    model = build_tiny("transformer", texts, labels, positions=positions, **options)
    model.fit(epochs=100, validation_split=0, verbose=0)
    assert model.classify(texts) == labels
