"""Runs a SavedModel the way TF Serving does: through TensorFlow's C API, with no Python of it."""

import ctypes
import json
import subprocess
import sys
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from importlib.util import find_spec
from pathlib import Path

STRING, STRING_SIZE = 7, 24


class Output(ctypes.Structure):
    _fields_ = [("operation", c_void_p), ("index", c_int)]


def predict(folder, texts):
    """The `probabilities` of `serving_default`, computed in a new process."""
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    saved = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    signature = saved.meta_graphs[0].signature_def["serving_default"]
    names = signature.inputs["text"].name, signature.outputs["probabilities"].name
    request = json.dumps([str(folder), *names, texts])
    child = subprocess.run(
        [sys.executable, __file__], input=request, capture_output=True, text=True
    )
    assert child.returncode == 0, child.stderr[-3000:]
    return json.loads(child.stdout)


def _run(folder, input_name, output_name, texts):
    library = ctypes.CDLL(
        str(Path(find_spec("tensorflow").origin).parent / "libtensorflow_cc.so.2")
    )

    def call(name, *arguments, returns=c_void_p):
        function = getattr(library, f"TF_{name}")
        function.restype = returns
        result = function(*arguments)
        return c_void_p(result) if returns is c_void_p else result

    def check():
        assert call("GetCode", status, returns=c_int) == 0, call(
            "Message", status, returns=c_char_p
        )

    def endpoint(name):
        operation, index = name.split(":")
        return Output(call("GraphOperationByName", graph, operation.encode()), int(index))

    status, graph, tags = call("NewStatus"), call("NewGraph"), (c_char_p * 1)(b"serve")
    options = call("NewSessionOptions")
    session = call(
        "LoadSessionFromSavedModel", options, None, folder.encode(), tags, 1, graph, None, status
    )
    check()
    rows = len(texts)
    batch = call("AllocateTensor", STRING, (c_int64 * 1)(rows), 1, c_size_t(rows * STRING_SIZE))
    for row, text in enumerate(texts):
        slot = c_void_p(call("TensorData", batch).value + row * STRING_SIZE)
        call("StringInit", slot)
        call("StringCopy", slot, text.encode(), c_size_t(len(text.encode())))
    result = c_void_p()
    feed = byref(endpoint(input_name)), byref(batch), 1
    fetch = byref(endpoint(output_name)), byref(result), 1
    call("SessionRun", session, None, *feed, *fetch, None, 0, None, status)
    check()
    assert not {"tensorflow", "keras"} & set(sys.modules)
    width = call("Dim", result, 1, returns=c_int64)
    values = ctypes.cast(call("TensorData", result), POINTER(c_float))
    return [values[row * width : (row + 1) * width] for row in range(rows)]


if __name__ == "__main__":
    print(json.dumps(_run(*json.load(sys.stdin))))
