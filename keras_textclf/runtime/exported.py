"""What all export formats share when Python runs them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from keras_textclf.data.examples import as_texts
from keras_textclf.errors import InputError
from keras_textclf.heads import Head, head_of_kind
from keras_textclf.runtime.cuts import report_cuts
from keras_textclf.runtime.predictor import Predictor

Outputs = Mapping[str, np.ndarray]
NOT_OURS = "it is a model that another program wrote"


class ExportedModel(Predictor):
    """A loaded export. Each format is a subclass, whose constructor takes the path."""

    #: The `format` argument of `export`, which is also the name of the format's modules.
    name: ClassVar[str]
    #: Empty for a folder of numbered versions. Only a format that is one file can be int8.
    suffix: ClassVar[str]
    #: The extra that installs what it needs, if the package itself does not.
    extra: ClassVar[str] = ""
    _batch_size = 256

    def __init__(self, path: Path) -> None:
        self.metadata: dict[str, Any] = json.loads(self._open(path))
        # Files of format versions 1 and 2 do not name their head.
        older = "multi_label" if self.metadata["multi_label"] else "single_label"
        if (kind := self.metadata.get("head", older)) not in Head.kinds:
            raise InputError(f"{path} has labels of the kind {kind!r}. Upgrade keras_textclf.")
        self._head = head_of_kind(kind, self.metadata["label_names"])
        self._thresholds = np.array(self.metadata["thresholds"], np.float32)
        self.max_length: int = self.metadata["max_length"]

    @classmethod
    def recognizes(cls, path: Path) -> bool:
        """Whether what is at `path` is meant to be in this format."""
        raise NotImplementedError

    @staticmethod
    def example_call(path: Path, text: str) -> str:
        """Code that prints the label of `text`, and needs only the format's runtime."""
        raise NotImplementedError

    def _open(self, path: Path) -> bytes | str:
        """Start the runtime on the export, and return its metadata."""
        raise NotImplementedError

    def serve(self, texts: list[bytes]) -> Outputs:
        """The export's own outputs for one batch."""
        raise NotImplementedError

    def _serve_all(self, batches: Iterable[list[bytes]]) -> Iterator[Outputs]:
        return map(self.serve, batches)

    @property
    def head(self) -> Head:
        return self._head

    @property
    def thresholds(self) -> np.ndarray:
        return self._thresholds

    @property
    def scope_threshold(self) -> float | None:
        return self.metadata.get("scope_threshold")

    @property
    def text_columns(self) -> list[str]:
        return self.metadata["text_columns"]

    @property
    def text_joiner(self) -> str:
        return self.metadata["text_joiner"]

    def predict(self, texts: Any) -> np.ndarray:
        """Probabilities, float32 [texts, labels].

        A `CutWarning` says how many texts were longer than `max_length`.
        """
        return self._outputs_for(texts)[0]

    def predict_with_scope(self, texts: Any) -> tuple[np.ndarray, np.ndarray]:
        if self.scope_threshold is None:
            raise InputError("This export has no scope. Call set_abstention before exporting.")
        return self._outputs_for(texts)

    def _outputs_for(self, texts: Any) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities and, if the export abstains, the scope."""
        texts = as_texts(texts, columns=self.text_columns)
        encoded = [text.encode(errors="ignore") for text in texts]
        batches = self._batches(np.fromiter(map(len, encoded), int, len(encoded)))
        served = self._serve_all([encoded[row] for row in rows] for rows in batches)
        probabilities = np.empty((len(encoded), len(self._thresholds)), np.float32)
        scope, cuts = np.empty(len(encoded), np.float32), []
        for rows, outputs in zip(batches, served, strict=True):
            probabilities[rows] = outputs["probabilities"]
            if "scope" in outputs:
                scope[rows] = outputs["scope"]
            if "cut" in outputs:  # Files of format versions 1 and 2 do not say.
                cuts.append(int(np.count_nonzero(outputs["cut"])))
        if cuts:
            report_cuts(sum(cuts), len(encoded), self.max_length)
        return probabilities, scope

    def _batches(self, lengths: np.ndarray) -> list[list[int]]:
        """The texts' positions, in batches of about one length."""
        order, size = np.argsort(lengths, kind="stable").tolist(), self._batch_size
        return [order[start : start + size] for start in range(0, len(order), size)]
