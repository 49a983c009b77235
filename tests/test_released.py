"""Files that released versions wrote, each beside the answers that it gave then."""

import json
from pathlib import Path

import numpy as np
import pytest

import keras_textclf as ktc
from keras_textclf.models import model_names

RELEASED = Path(__file__).parent / "released"
MODELS = sorted(path.name for path in RELEASED.glob("*.keras"))


def assert_same_answers(model, name):
    expected = json.loads((RELEASED / name).with_suffix(".json").read_text("utf-8"))
    np.testing.assert_allclose(model.predict(list(expected)), list(expected.values()), atol=1e-4)


def test_every_architecture_has_a_file():
    assert {f"v2_{name}.keras" for name in model_names()} <= set(MODELS)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_its_answers_and_keeps_them_when_saved_again(name, tmp_path):
    model = ktc.load_model(RELEASED / name)
    assert_same_answers(model, name)
    model.save(tmp_path / name)
    assert_same_answers(ktc.load_model(tmp_path / name), name)


@pytest.mark.parametrize("name", ["v2_multi_label", "v2_multi_label.tflite"])
def test_an_export_gives_its_answers(name):
    exported = ktc.load_export(RELEASED / name)
    assert_same_answers(exported, name)
    model = ktc.load_model(RELEASED / "v2_multi_label.keras")
    texts = ["refund money", "late parcel !", ""]
    assert exported.classify(texts) == model.classify(texts)
