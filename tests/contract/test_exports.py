"""Every architecture in every export format gives the answers of the Keras model."""

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter

import keras_textclf as ktc
from keras_textclf.export.check import AWKWARD_TEXTS
from keras_textclf.runtime.cuts import collected_cuts
from keras_textclf.runtime.formats import FORMATS
from tests import c_api
from tests.samples import exported, label_of, tickets

TEXTS = [*AWKWARD_TEXTS, *tickets()[0][::3], " ".join(tickets()[0]), "late 车 " * 20_000]
SUFFIXES = [format.suffix for format in FORMATS.values()]

pytestmark = pytest.mark.usefixtures("exports")


@pytest.mark.parametrize("suffix", SUFFIXES, ids=list(FORMATS))
def test_every_output_agrees(name, model, suffix):
    export = ktc.load_export(exported(name, suffix, False))
    assert export.label_names == model.label_names
    with collected_cuts() as cuts:
        expected = model.predict(TEXTS)
        np.testing.assert_allclose(export.predict(TEXTS), expected, atol=1e-4)
    assert cuts[0] == cuts[1] > 0
    for text, probabilities in zip(TEXTS[:-1], expected, strict=False):
        outputs = export.serve([text.encode()])
        (column,) = np.flatnonzero(outputs["decided"][0])
        assert label_of(outputs) == model.label_names[column]
        best = pytest.approx(probabilities.max(), abs=1e-4)
        assert outputs["score"][0] == best and probabilities[column] == best


@pytest.mark.parametrize("suffix", list(filter(None, SUFFIXES)))
def test_int8_gives_the_same_labels(name, suffix):
    texts, labels = tickets()
    assert ktc.load_export(exported(name, suffix, True)).classify(texts) == labels


def test_the_saved_model_runs_through_the_c_api(name, model):
    found = c_api.predict(exported(name, "", False), TEXTS[:-1])
    np.testing.assert_allclose(found, model.predict(TEXTS[:-1]), atol=1e-4)


def test_tflite_runs_without_signatures_and_with_padding(name, model):
    lite = Interpreter(model_path=str(exported(name, ".tflite", False)))
    (text_input,), first_output = lite.get_input_details(), lite.get_output_details()[0]
    assert (text_input["name"], first_output["name"]) == ("text", "probabilities")
    for text, expected in zip(TEXTS, model.predict(TEXTS), strict=True):
        for trailing in b"", b"\0" * 7:
            data = np.frombuffer(text.encode() + trailing, np.uint8)[None]
            lite.resize_tensor_input(text_input["index"], data.shape)
            lite.allocate_tensors()
            lite.set_tensor(text_input["index"], data)
            lite.invoke()
            found = lite.get_tensor(first_output["index"])
            np.testing.assert_allclose(found, [expected], atol=1e-4)


@pytest.mark.parametrize("quantize", [False, True])
def test_onnx_is_standard_and_loads_without_warnings(name, quantize, capfd):
    path = exported(name, ".onnx", quantize)
    onnx.checker.check_model(path)
    assert [opset.domain for opset in onnx.load(path).opset_import] == [""]
    capfd.readouterr()
    onnxruntime.InferenceSession(path)
    assert capfd.readouterr().err == ""
