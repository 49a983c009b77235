"""keras_textclf, through its public interface alone."""

from pathlib import Path
from typing import Any

import keras_textclf as ktc
from tools.speed.data import Rows
from tools.speed.settings import SIZES, batch_size
from tools.speed.sides.keras_side import KerasSide


class Ours(KerasSide):
    def _built(self, name: str, max_length: int | None = None, **options: Any) -> Any:
        shape = self.data.shape
        max_length = max_length or (shape.characters if name == "charcnn" else shape.tokens)
        builder = getattr(ktc, f"build_{name}")
        return builder(*self.data.train, max_length=max_length, **SIZES[name] | options)

    def build(self, name: str, max_length: int | None = None) -> None:
        self.name, self.model = name, self._built(name, max_length)

    def fit(self, rows: Rows, **options: Any) -> None:
        self.model.fit(*rows, batch_size=batch_size(self.name), validation_split=0, **options)

    def finish(self, name: str) -> None:
        self.build(name)
        self.model.fit(batch_size=None if name == "fasttext" else batch_size(name), verbose=0)

    def labels(self, texts: list[str]) -> list[str]:
        return self.model.classify(texts)

    def predict(self, requests: list[list[str]]) -> None:
        for texts in requests:
            self.model.predict(texts)

    def export(self, name: str) -> Path:
        return self.model.export(self.scratch / name)

    def write_saved_model(self) -> Path:
        return self.export("saved_model")

    def open_tflite(self) -> None:
        self.lite = ktc.load_export(self.export("model.tflite"))

    def serve_tflite(self, requests: list[list[str]]) -> None:
        for texts in requests:
            self.lite.predict(texts)

    def read(self) -> None:
        ktc.read_dataset(self.data.folder / "train.csv.gz")

    def make(self, name: str) -> None:
        self._built(name)

    def make_with_vectors(self, name: str, path: Path) -> None:
        self._built(name, embeddings=path, embedding_dim=None)

    def save(self) -> None:
        self.model.save(self.scratch / "model.keras")

    def load(self) -> None:
        ktc.load_model(self.scratch / "model.keras")
