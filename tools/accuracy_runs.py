"""What each row of the accuracy tables trains. Nothing here sees a test split."""

import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import keras_textclf as ktc
from keras_textclf.heads import SingleLabel
from keras_textclf.models import get_builder, model_names
from keras_textclf.pretraining.checkpoint import CHECKPOINT_FILE
from keras_textclf.runtime.predictor import Predictor
from tools.speed.settings import CPP_FASTTEXT

RESULTS_FOLDER = Path(__file__).parent / "results"
_PART, _FEW, _LABELLED = 700, 10, 2000
_TOKEN = re.compile(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+|\S")


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.lower())


class Data(NamedTuple):
    texts: list[str]
    labels: list[Any]
    seed: int
    folder: Path

    def take(self, rows: Any) -> "Data":
        texts, labels = ([column[row] for row in rows] for column in self[:2])
        return self._replace(texts=texts, labels=labels)

    def shuffled(self) -> "Data":
        return self.take(np.random.default_rng(self.seed).permutation(len(self.texts)))


def default(name: str, **options: Any) -> Callable[[Data], Any]:
    def run(data: Data) -> Any:
        model = get_builder(name)(data.texts, data.labels, seed=data.seed, **options)
        model.fit(verbose=0)
        return model

    return run


def exported(model: Any, name: str, **options: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        return ktc.load_export(model.export(Path(folder, name), **options))


class Peer(Predictor):
    """Scores a peer's labels with the same code as ours."""

    def __init__(self, labels: list[str], classify: Callable[[list[str]], Any]) -> None:
        self.head, self._classify = SingleLabel(sorted(set(labels))), classify
        self.thresholds = self.head.default_thresholds

    def predict(self, texts: list[str]) -> np.ndarray:
        return np.float32(np.array(self._classify(texts))[:, None] == np.array(self.label_names))


def svm(data: Data) -> Peer:
    from tools.speed.sides.linear import fit_svm

    return Peer(data.labels, fit_svm(data.texts, data.labels, _tokens))


def cpp(**settings: Any) -> Callable[[Data], Peer]:
    def run(data: Data) -> Peer:
        from tools.speed.sides.linear import fit_cpp

        data = data.shuffled()
        return Peer(data.labels, fit_cpp(data.texts, data.labels, _tokens, settings))

    return run


def word2vec(data: Data) -> Any:
    return default("textcnn", embeddings=data.folder / "vectors" / "googlenews-subset.bin")(data)


def bert_on_part(data: Data) -> Any:
    """One epoch on a few rows, scored through its SavedModel."""
    part = data.shuffled().take(range(_PART))
    model = ktc.build_bert(part.texts, part.labels, max_length=32)
    model.fit(epochs=1, batch_size=16, verbose=0)
    return exported(model, "m")


def pretrained_elmo(name: str, texts: list[str]) -> Path:
    """30 minutes of pretraining, done once and kept beside the results."""
    folder = RESULTS_FOLDER / name
    if not (folder / "options.json").exists() or (folder / CHECKPOINT_FILE).exists():
        with redirect_stdout(sys.stderr):
            ktc.pretrain_elmo(texts, folder, time_budget=1800)
    return folder


def elmo_from_imdb(data: Data) -> Any:
    reviews = ktc.read_dataset(data.folder / "imdb" / "train.csv.gz").texts
    return default("elmo", source=pretrained_elmo("elmo_imdb", reviews))(data)


def bilstm_attention_on_2000(data: Data) -> Any:
    return default("bilstm_attention")(data.shuffled().take(range(_LABELLED)))


def elmo_on_2000(data: Data) -> Any:
    """Pretrained on the texts of the other rows."""
    data = data.shuffled()
    source = pretrained_elmo(f"elmo_other_rows_{data.seed}", data.texts[_LABELLED:])
    return default("elmo", source=source)(data.take(range(_LABELLED)))


def few_shot_teacher(data: Data) -> Any:
    data = data.shuffled()
    labels = np.array(data.labels)
    rows = np.concatenate([np.flatnonzero(labels == label)[:_FEW] for label in np.unique(labels)])
    return default("bert", trainable=False)(data.take(rows))


def distilled(teacher: Callable[[Data], Any]) -> Callable[[Data], Any]:
    def run(data: Data) -> Any:
        student = ktc.distill(teacher(data), data.texts, max_size="1MB", verbose=0)
        return exported(student, "m.tflite", quantize=True)

    return run


def small(data: Data) -> Any:
    model = default("textcnn", embeddings="hf://sentence-transformers/all-MiniLM-L6-v2")(data)
    shrunk = ktc.shrink(model, "1MB")
    return exported(shrunk.model, "m.tflite", quantize=shrunk.quantize)


def auto(**options: Any) -> Callable[[Data], Any]:
    def run(data: Data) -> Any:
        model, board = ktc.auto_train(data.texts, data.labels, seed=data.seed, verbose=0, **options)
        print(board, file=sys.stderr)
        return exported(model, "m.tflite", quantize=True) if "max_size" in options else model

    return run


RUNS: dict[str, Callable[[Data], Any]] = {
    **{name: default(name) for name in model_names()},
    "svm": svm,
    "cpp_default": cpp(),
    "cpp_tuned": cpp(**CPP_FASTTEXT),
    "plain_lstm": default("adversarial_lstm", epsilon=0.0),
    "textcnn_word2vec": word2vec,
    "elmo_from_imdb": elmo_from_imdb,
    "bilstm_attention_on_2000": bilstm_attention_on_2000,
    "elmo_on_2000": elmo_on_2000,
    "bert_on_part": bert_on_part,
    "savedmodel": lambda data: exported(default("fasttext")(data), "m"),
    "tflite": lambda data: exported(default("fasttext")(data), "m.tflite"),
    "tflite_int8": lambda data: exported(default("fasttext")(data), "m.tflite", quantize=True),
    "auto": auto(time_budget=180),
    "auto_pretrained": auto(time_budget=900, pretrained=True),
    "small": small,
    "auto_small": auto(time_budget=300, pretrained=True, max_size="1MB"),
    "few_shot_teacher": few_shot_teacher,
    "few_shot_small": distilled(few_shot_teacher),
}
