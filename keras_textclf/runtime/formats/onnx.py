"""Running an ONNX file, on ONNX Runtime."""

import ctypes
import os
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from keras_textclf.errors import require
from keras_textclf.runtime.exported import NOT_OURS, ExportedModel, Outputs
from keras_textclf.threads import core_count, in_threads

_EXAMPLE = """\
import os
os.environ.setdefault('ORT_DISABLE_TELEMETRY', '1')
import numpy as np
import onnxruntime
session = onnxruntime.InferenceSession({path!r})
text = np.frombuffer({text!r}.encode(), np.uint8)[None]
print(session.run(['label'], {{'text': text}})[0][0])"""
_NO_TELEMETRY = "ORT_DISABLE_TELEMETRY"
_ERRORS_ONLY = 3
#: The bytes in a batch, and the padding among them, which costs an encoder as much as text.
_BATCH_BYTES, _BATCH_PADDING = 1 << 15, 512
_sessions: weakref.WeakSet[Any] = weakref.WeakSet()


def import_onnxruntime() -> ModuleType:
    """With its telemetry off, unless the user has chosen. That reports to Microsoft, from a thread
    for which a forked child would wait for ever as it ends."""
    if _NO_TELEMETRY in os.environ:
        return require("onnxruntime", OnnxModel.extra)
    os.environ[_NO_TELEMETRY] = "1"
    try:
        return require("onnxruntime", OnnxModel.extra)
    finally:
        os.environ.pop(_NO_TELEMETRY, None)


def _never_free_sessions() -> None:
    """A forked child can run a session, but to free it would wait for threads that it lacks."""
    for session in _sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_never_free_sessions)


class OnnxModel(ExportedModel):
    name, suffix = "onnx", ".onnx"
    extra = "onnx"

    @classmethod
    def recognizes(cls, path: Path) -> bool:
        return path.is_file() and path.suffix.lower() == cls.suffix

    @staticmethod
    def example_call(path: Path, text: str) -> str:
        return _EXAMPLE.format(path=str(path), text=text)

    def _open(self, path: Path) -> str:
        runtime = import_onnxruntime()
        options = runtime.SessionOptions()
        options.log_severity_level = _ERRORS_ONLY
        options.intra_op_num_threads = core_count()
        # Threads that spin while they wait would take the cores from other batches.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        content, errors = path.read_bytes(), runtime.capi.onnxruntime_pybind11_state
        try:
            self._session = runtime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except errors.InvalidProtobuf as error:
            raise ValueError("it is cut short, damaged or no ONNX file") from error
        _sessions.add(self._session)
        self._outputs = [output.name for output in self._session.get_outputs()]
        if not {"metadata", "probabilities"} <= set(self._outputs):
            raise ValueError(NOT_OURS)
        return self.serve([b""])["metadata"][0]

    def serve(self, texts: list[bytes]) -> Outputs:
        padded = np.array(texts, bytes)[:, None].view(np.uint8)
        return dict(zip(self._outputs, self._session.run(None, {"text": padded}), strict=True))

    def _batches(self, lengths: np.ndarray) -> list[list[int]]:
        order, batches = np.argsort(-lengths, kind="stable"), []
        while len(order):
            longest = lengths[order[0]]
            fitting = order[: _BATCH_BYTES // max(longest, 32)]
            padding = np.cumsum(longest - lengths[fitting])
            size = max(np.count_nonzero(padding <= _BATCH_PADDING), 1)
            batches.append(order[:size].tolist())
            order = order[size:]
        return batches

    def _serve_all(self, batches: Iterable[list[bytes]]) -> Iterator[Outputs]:
        return in_threads(self.serve, batches)
