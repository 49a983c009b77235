from pathlib import Path

import pytest

import keras_textclf as ktc


@pytest.fixture(scope="session")
def messages():
    return ktc.read_dataset(Path(ktc.__file__).parent / "cli" / "demo_messages.csv")


@pytest.fixture(scope="session")
def bag(messages):
    """A fastText, large for its data, that has not seen the last 100 messages. Read only."""
    model = ktc.build_fasttext(messages.texts[:-100], messages.labels[:-100], embedding_dim=64)
    model.fit(verbose=0)
    return model
