"""What each row of the accuracy tables trains. Nothing here sees a test split."""

import pickle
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
from keras_textclf.pretrained.presets import CHINESE, choose_preset
from keras_textclf.pretraining.checkpoint import CHECKPOINT_FILE
from keras_textclf.runtime.predictor import Predictor
from keras_textclf.transform.pruning import estimated_size
from tools.speed.settings import CPP_FASTTEXT

RESULTS_FOLDER = Path(__file__).parent / "results"
_LABELLED = 2000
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


class Peer(Predictor):
    """Scores a peer's labels with the same code as ours."""

    def __init__(self, labels: list[str], classify: Callable[[list[str]], Any]) -> None:
        self.head, self._classify = SingleLabel(sorted(set(labels))), classify
        self.thresholds = self.head.default_thresholds

    def predict(self, texts: list[str]) -> np.ndarray:
        return np.float32(np.array(self._classify(texts))[:, None] == np.array(self.label_names))


def svm(data: Data) -> Peer:
    from tools.speed.sides.linear import fit_svm

    classify = fit_svm(data.texts, data.labels, _tokens)
    peer = Peer(data.labels, classify)
    peer.file_size = len(pickle.dumps(classify))
    return peer


def cpp(**settings: Any) -> Callable[[Data], Peer]:
    def run(data: Data) -> Peer:
        from tools.speed.sides.linear import fit_cpp

        data = data.shuffled()
        return Peer(data.labels, fit_cpp(data.texts, data.labels, _tokens, settings))

    return run


def word2vec(data: Data) -> Any:
    return default("textcnn", embeddings=data.folder / "vectors" / "googlenews-subset.bin")(data)


def bert(data: Data) -> Any:
    """For Chinese, the part of the encoder that docs/encoders.md advises on a CPU."""
    return default("bert", **({"layers": 4, "frozen_layers": 2} if _is_chinese(data) else {}))(data)


def _is_chinese(data: Data) -> bool:
    return choose_preset(lambda: [data.texts]) == CHINESE


def on_part(rows: int, run: Callable[[Data], Any]) -> Callable[[Data], Any]:
    return lambda data: run(data.shuffled().take(range(rows)))


def elmo(data: Data) -> Any:
    """Its language model is made once, and kept beside the results. For English it has 30 minutes
    on imdb's training texts; for Chinese, two passes over thucnews's but for the labelled part."""
    is_chinese = _is_chinese(data)
    name = "thucnews" if is_chinese else "imdb"
    folder = RESULTS_FOLDER / f"elmo_{name}"
    if not (folder / "options.json").exists() or (folder / CHECKPOINT_FILE).exists():
        source = ktc.read_dataset(data.folder / name / "train.csv.gz")
        texts = Data(source.texts, source.labels, 0, data.folder).shuffled().texts
        with redirect_stdout(sys.stderr):
            if is_chinese:
                ktc.pretrain_elmo(texts[_LABELLED:], folder, epochs=2)
            else:
                ktc.pretrain_elmo(source.texts, folder)
    return default("elmo", source=folder)(data)


def auto(**options: Any) -> Callable[[Data], Any]:
    """With `max_size`, the TFLite file is what is scored."""

    def run(data: Data) -> Any:
        model, board = ktc.auto_train(data.texts, data.labels, seed=data.seed, verbose=0, **options)
        print(board, file=sys.stderr)
        if "max_size" not in options:
            return model
        with tempfile.TemporaryDirectory() as folder:
            path = model.export(Path(folder, "m.tflite"), quantize=True)
            exported = ktc.load_export(path)
            exported.file_size = path.stat().st_size
        return exported

    return run


def file_size(model: Any) -> int | None:
    """Of a TFLite file or a pickled peer; for a Keras model, the estimate of a float file."""
    if isinstance(model, ktc.TextClassifier):
        return estimated_size(model, quantize=False)
    return getattr(model, "file_size", None)


RUNS: dict[str, Callable[[Data], Any]] = {
    **{name: default(name) for name in model_names()},
    "svm": svm,
    "cpp_default": cpp(),
    "cpp_tuned": cpp(**CPP_FASTTEXT),
    "plain_lstm": default("adversarial_lstm", epsilon=0.0),
    "textcnn_word2vec": word2vec,
    "elmo": elmo,
    "bert": bert,
    "bilstm_attention_on_2000": on_part(_LABELLED, default("bilstm_attention")),
    "elmo_on_2000": on_part(_LABELLED, elmo),
    "auto": auto(time_budget=180),
    "auto_pretrained": auto(time_budget=900, pretrained=True),
    "auto_on_5000": on_part(5000, auto(time_budget=300, pretrained=True)),
    "svm_on_5000": on_part(5000, svm),
    **{
        f"auto_{size}": auto(time_budget=900, pretrained=True, max_size=size)
        for size in ("8MB", "1MB")
    },
}
