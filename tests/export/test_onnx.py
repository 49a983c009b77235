import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf

import keras_textclf as ktc
from keras_textclf.export.formats.onnx.conversion import convert
from keras_textclf.export.formats.onnx.int8 import quantize_weights
from tests.samples import exported, run_python, tickets, trained

TEXTS, LABELS = tickets()
RANDOM = np.random.default_rng(0)
INTEGERS = RANDOM.integers(-(2**63), 2**63, 50)


def run(model, x):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]


def converted(function, x):
    return convert(lambda x: {"y": function(x)}, tf.TensorSpec(x.shape, x.dtype, name="x"))


def joined(places):
    return tf.strings.reduce_join(tf.gather(["", "a", "好"], places), axis=1)


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda x: x % 1009, INTEGERS),
        (lambda x: x // 8, INTEGERS),
        (lambda x: tf.scatter_nd((x % 7)[:, None], x, [7]), INTEGERS),
        (lambda x: tf.where(x > 0, x % 2 > 0, x % 3 > 0), INTEGERS),
        (lambda x: tf.where(x > 0), INTEGERS),
        (lambda x: tf.where(x > 0), INTEGERS.reshape(5, 10)),
        (lambda x: tf.gather(INTEGERS, x % 50), INTEGERS.reshape(5, 10)),
        *[(joined, RANDOM.integers(0, 3, (4, width))) for width in (1, 2, 3, 8, 11)],
    ],
)
def test_exact_ops_convert_exactly(function, x):
    expected = function(tf.constant(x)).numpy().tolist()
    found = run(converted(function, x), x).tolist()
    assert [item.encode() if isinstance(item, str) else item for item in found] == expected


@pytest.mark.parametrize("function", [tf.math.erfc, tf.nn.gelu])
def test_error_functions_convert(function):
    x = np.linspace(-4, 4, 50, dtype=np.float32)
    np.testing.assert_allclose(run(converted(function, x), x), function(x), atol=1e-5)


def test_int8_products_are_close_and_do_not_depend_on_the_batch():
    kernel, bias = RANDOM.normal(size=(400, 300)), RANDOM.normal(size=300)
    x = (RANDOM.normal(size=(4, 400)) * [[1], [1], [0], [1000]]).astype(np.float32)
    spec = tf.TensorSpec([None, 400], name="x")
    model = convert(lambda x: {"y": x @ tf.constant(kernel, tf.float32) + bias}, spec)
    size = model.ByteSize()
    quantize_weights(model.graph)
    assert model.ByteSize() < 0.3 * size
    assert "MatMulInteger" in {node.op_type for node in model.graph.node}
    found, expected = run(model, x), x @ kernel + bias
    errors = np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert errors.max() < 0.03
    np.testing.assert_allclose(run(model, x[:1]), found[:1], rtol=1e-6)


def test_a_batch_of_empty_texts_needs_no_padding():
    session = onnxruntime.InferenceSession(exported("fasttext", ".onnx", False))
    (found,) = session.run(["probabilities"], {"text": np.zeros((2, 0), np.uint8)})
    np.testing.assert_allclose(found, trained("fasttext").predict(["", ""]), atol=1e-4)


@pytest.mark.parametrize("width", [0, 5])
def test_a_batch_of_no_texts_gives_no_rows(width):
    session = onnxruntime.InferenceSession(exported("fasttext", ".onnx", False))
    names, text = (
        ["probabilities", "decided", "label", "score", "cut"],
        np.zeros((0, width), np.uint8),
    )
    shapes = [output.shape for output in session.run(names, {"text": text})]
    assert shapes == [(0, 3), (0, 3), (0,), (0,), (0,)]


def test_a_damaged_file_and_another_programs_are_refused(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(
        exported("fasttext", ".onnx", False).read_bytes()[:999]
    )
    with pytest.raises(ktc.InputError, match="cut short"):
        ktc.load_export(path)
    onnx.save(converted(tf.negative, INTEGERS), path)
    with pytest.raises(ktc.InputError, match="another program wrote"):
        ktc.load_export(path)


def test_a_forked_child_predicts_and_ends():
    code = """
import os, signal, sys, keras_textclf as ktc
del os.environ["ORT_DISABLE_TELEMETRY"]
model = ktc.load_export(sys.argv[1])
assert "ORT_DISABLE_TELEMETRY" not in os.environ
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(60)
print(*model.classify(["refund money"]))
del model
"""
    assert run_python(code, exported("fasttext", ".onnx", False)) == "10\n"
