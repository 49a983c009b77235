import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

import keras_textclf as ktc

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # For the tests that import it themselves.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which is not part of the repository."""
    folder = Path(os.environ.get("TEXTCLF_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no public data at {folder}; set TEXTCLF_DATA")
    return folder


@pytest.fixture(scope="session")
def messages():
    return ktc.read_dataset(Path(ktc.__file__).parent / "cli" / "demo_messages.csv")


@pytest.fixture(scope="session")
def bag(messages):
    """A fastText, large for its data, that has not seen the last 100 messages. Read only."""
    model = ktc.build_fasttext(messages.texts[:-100], messages.labels[:-100], embedding_dim=64)
    model.fit(verbose=0)
    return model


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_interrupts():
    """A shell starts its background jobs with SIGINT ignored, and Python leaves it so."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
