"""Small data and small models that many tests share."""

import atexit
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from keras_textclf.evaluation.metrics import evaluate_predictions
from keras_textclf.heads import MultiLabel, SingleLabel
from keras_textclf.models import get_builder
from keras_textclf.transform.compression import compress
from keras_textclf.transform.encoder_shapes import Shape
from keras_textclf.transform.teaching import Course
from tests.elmo_files import write_tiny_elmo

TINY_BERT = "hf://google/bert_uncased_L-2_H-128_A-2"
WORD2VEC = pytest.param("word2vec", marks=pytest.mark.gensim)
TOPICS = {
    "10": ["refund", "money", "invoice", "paid", "钱"],
    "2": ["parcel", "late", "shipping", "driver", "车"],
    "b": ["password", "login", "account", "email", "门"],
}
FILLERS = ["the", "my", "is", "please", "help", "我", "的", "!"]
TINY = {
    "fasttext": {"subwords": (3, 4)},
    "textcnn": {"filters": 16, "embedding_dim": 16, "kernel_sizes": (2, 3)},
    "charcnn": {"filters": 32, "units": 16, "dropout": 0.0, "learning_rate": 3e-3},
    "bilstm": {"units": 12, "layers": 2, "embedding_dim": 16},
    "bilstm_attention": {"units": 12, "embedding_dim": 16},
    "rcnn": {"units": 8, "filters": 16, "embedding_dim": 16},
    "adversarial_lstm": {"units": 12, "embedding_dim": 16, "epsilon": 0.5},
    "transformer": {"units": 16, "embedding_dim": 16},
    "elmo": {"units": 32, "dropout": 0.0, "learning_rate": 1e-2},
    "bert": {"preset": TINY_BERT},
}


def tickets(rows=24, seed=0):
    """Texts with three words of their topic, sorted by label as files often are."""
    random = np.random.default_rng(seed)
    labels = sorted(list(TOPICS) * (rows // 3))
    texts = []
    for label in labels:
        words = [*random.choice(TOPICS[label], 3), *random.choice(FILLERS, random.integers(3))]
        texts.append(" ".join(random.permutation(words)))
    return texts, labels


def evaluate(probabilities, labels, names, thresholds, multi_label):
    head = (MultiLabel if multi_label else SingleLabel)(names)
    thresholds = head.default_thresholds if thresholds is None else thresholds
    return evaluate_predictions(probabilities, labels, head, thresholds)


@cache
def scratch():
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    return Path(folder.name)


def build_tiny(name, texts, labels, **options):
    if name == "elmo":
        options["source"] = scratch() / "elmo_source"
        options["source"].mkdir(exist_ok=True)
        write_tiny_elmo(options["source"])
    return get_builder(name)(texts, labels, **{**TINY.get(name, {}), **options})


@cache
def trained(name):
    """A model that tests may read but not change."""
    model = build_tiny(name, *tickets(), max_length=48 if name == "charcnn" else 16)
    epochs = 60 if name == "transformer" else 25  # At 16 wide, its rate has not converged by 25.
    model.fit(epochs=epochs, batch_size=8, validation_split=0, verbose=0)
    return model


@cache
def four_bit_encoder():
    whole = trained("bert")
    return compress(whole, Shape(depth=2, hidden_dim=512, table_dim=128), Course(whole, []))


@cache
def exported(name, suffix, quantize):
    """An export of `trained(name)`; for a SavedModel, whose suffix is "", the version's folder."""
    path = scratch() / f"{name}_{'int8' if quantize else 'float'}{suffix}"
    return trained(name).export(path, quantize=quantize)


def label_of(outputs):
    """The first text's label among an export's outputs, whether a string or bytes."""
    label = outputs["label"][0]
    return label if isinstance(label, str) else bytes(label).decode()


def run_python(code, *arguments, backend="tensorflow"):
    """What `code` prints in a new process."""
    child = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        env={**os.environ, "KERAS_BACKEND": backend},
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stderr[-3000:]
    return child.stdout
