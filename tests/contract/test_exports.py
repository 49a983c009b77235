import numpy as np
import pytest

import keras_textclf as ktc
from keras_textclf.export.check import AWKWARD_TEXTS
from tests import c_api
from tests.samples import exported_tflite, tickets

TEXTS = [*AWKWARD_TEXTS, *tickets()[0][::3], " ".join(tickets()[0]), "late 车 " * 20_000]


pytestmark = pytest.mark.usefixtures("exports")


def test_saved_model_agrees_in_python_and_through_the_c_api(model, tmp_path):
    folder = model.export(tmp_path / "model")
    assert folder == tmp_path / "model" / "1"
    served = ktc.load_export(folder.parent)
    expected = model.predict(TEXTS)
    outputs = served.serve(TEXTS)
    np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-4)
    np.testing.assert_allclose(outputs["score"], expected.max(axis=1), atol=1e-4)
    assert [label.decode() for label in outputs["label"]] == model.classify(TEXTS)
    assert served.label_names == model.label_names
    np.testing.assert_allclose(c_api.predict(folder, TEXTS[:-1]), expected[:-1], atol=1e-4)


def test_tflite_agrees_in_a_bare_interpreter(name, model):
    from ai_edge_litert.interpreter import Interpreter

    path = exported_tflite(name, False)
    run = Interpreter(model_path=str(path)).get_signature_runner("serving_default")
    for text, expected in zip(TEXTS, model.predict(TEXTS), strict=True):
        for trailing in b"", b"\0" * 7:
            data = np.frombuffer(text.encode() + trailing, np.uint8)[None]
            np.testing.assert_allclose(run(text=data)["probabilities"], [expected], atol=1e-4)


def test_int8_gives_the_same_labels(name):
    texts, labels = tickets()
    assert ktc.load_export(exported_tflite(name, True)).classify(texts) == labels
