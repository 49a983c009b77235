import json

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from tests.samples import exported, trained


@pytest.fixture
def path():
    return exported("fasttext", ".tflite", False)


def test_several_texts_at_once_are_refused(path):
    run = Interpreter(str(path)).get_signature_runner("serving_default")
    with pytest.raises(RuntimeError, match="RESHAPE"):
        run(text=np.frombuffer(b"refundparcel", np.uint8).reshape(2, -1))


def test_the_label_names_come_with_every_answer(path):
    run = Interpreter(str(path)).get_signature_runner("serving_default")
    metadata = run(text=np.frombuffer(b"a", np.uint8)[None])["metadata"]
    assert json.loads(metadata.tobytes())["label_names"] == trained("fasttext").label_names


def test_every_buffer_is_aligned(path):
    content = path.read_bytes()
    start = np.frombuffer(content, np.uint8).ctypes.data
    buffers = schema.ModelT.InitFromPackedBuf(content, 0).buffers
    offsets = [buffer.data.ctypes.data - start for buffer in buffers if buffer.data is not None]
    assert {offset % 16 for offset in offsets} == {0}


def test_xnnpack_takes_part(path):
    lite = Interpreter(str(path))
    lite.allocate_tensors()
    assert "DELEGATE" in {op["op_name"] for op in lite._get_ops_details()}
