"""Text classification on Keras 3. Names load on first use, so importing this starts no backend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from keras_textclf.keras_import import import_keras
from keras_textclf.models import model_names

if TYPE_CHECKING:  # What an editor sees.
    from keras_textclf.backend.cluster import join_cluster as join_cluster
    from keras_textclf.classifier import TextClassifier as TextClassifier
    from keras_textclf.classifier import load_model as load_model
    from keras_textclf.data.dataset import Dataset as Dataset
    from keras_textclf.data.dataset import read_dataset as read_dataset
    from keras_textclf.errors import CutWarning as CutWarning
    from keras_textclf.errors import InputError as InputError
    from keras_textclf.errors import UselessModelWarning as UselessModelWarning
    from keras_textclf.labeling.auditing import audit as audit
    from keras_textclf.models.adversarial_lstm import (
        build_adversarial_lstm as build_adversarial_lstm,
    )
    from keras_textclf.models.bert import build_bert as build_bert
    from keras_textclf.models.bilstm import build_bilstm as build_bilstm
    from keras_textclf.models.bilstm_attention import (
        build_bilstm_attention as build_bilstm_attention,
    )
    from keras_textclf.models.charcnn import build_charcnn as build_charcnn
    from keras_textclf.models.elmo import build_elmo as build_elmo
    from keras_textclf.models.fasttext import build_fasttext as build_fasttext
    from keras_textclf.models.rcnn import build_rcnn as build_rcnn
    from keras_textclf.models.textcnn import build_textcnn as build_textcnn
    from keras_textclf.models.transformer import build_transformer as build_transformer
    from keras_textclf.pretraining.elmo import pretrain_elmo as pretrain_elmo
    from keras_textclf.runtime.exports import load_export as load_export
    from keras_textclf.search.auto import auto_train as auto_train
    from keras_textclf.search.comparison import compare as compare
    from keras_textclf.sklearn import SklearnClassifier as SklearnClassifier
    from keras_textclf.transform.distillation import distill as distill
    from keras_textclf.transform.retraining import retrain as retrain
    from keras_textclf.transform.shrinking import shrink as shrink

__version__ = "0.2.0"

_WITHOUT_KERAS = {
    "Dataset": "data.dataset",
    "read_dataset": "data.dataset",
    "InputError": "errors",
    "CutWarning": "errors",
    "UselessModelWarning": "errors",
    "load_export": "runtime.exports",
}
_HOMES = {
    **_WITHOUT_KERAS,
    "TextClassifier": "classifier",
    "load_model": "classifier",
    "join_cluster": "backend.cluster",
    "retrain": "transform.retraining",
    "distill": "transform.distillation",
    "shrink": "transform.shrinking",
    "pretrain_elmo": "pretraining.elmo",
    "auto_train": "search.auto",
    "compare": "search.comparison",
    "audit": "labeling.auditing",
    "SklearnClassifier": "sklearn",
    **{f"build_{name}": f"models.{name}" for name in model_names()},
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name not in _WITHOUT_KERAS:
        import_keras()
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
