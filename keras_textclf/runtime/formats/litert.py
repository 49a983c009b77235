"""Running a TFLite file, on LiteRT."""

import threading
from pathlib import Path

import numpy as np

from keras_textclf.runtime.exported import NOT_OURS, ExportedModel, Outputs

#: What every TFLite file holds from its fifth byte on.
IDENTIFIER = b"TFL3"
_EXAMPLE = """\
import numpy as np
from ai_edge_litert.interpreter import Interpreter
run = Interpreter({path!r}).get_signature_runner('serving_default')
text = np.frombuffer({text!r}.encode(), np.uint8)[None]
print(run(text=text)['label'].tobytes().decode())"""


class LiteModel(ExportedModel):
    name, suffix = "litert", ".tflite"
    _batch_size = 1

    @classmethod
    def recognizes(cls, path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return path.suffix.lower() == cls.suffix or file.read(8)[4:] == IDENTIFIER

    @staticmethod
    def example_call(path: Path, text: str) -> str:
        return _EXAMPLE.format(path=str(path), text=text)

    def _open(self, path: Path) -> bytes:
        from ai_edge_litert.interpreter import Interpreter

        if (content := path.read_bytes())[4:8] != IDENTIFIER:
            raise ValueError("it is not a TFLite file")
        try:
            self._interpreter = Interpreter(model_content=content)
        except ValueError as error:
            raise ValueError(f"LiteRT refuses it, so it may be cut short ({error})") from error
        if "labels" not in self._interpreter.get_signature_list():
            raise ValueError(NOT_OURS)
        self._run = self._interpreter.get_signature_runner("serving_default")
        self._lock = threading.Lock()
        return self._interpreter.get_signature_runner("labels")()["metadata"].tobytes()

    def serve(self, texts: list[bytes]) -> Outputs:
        (text,) = texts
        with self._lock:
            return self._run(text=np.frombuffer(text or b"\0", np.uint8)[None])
