"""RoBERTa (Liu et al. 2019): BERT, with positions that are counted on from the padding id."""

import numpy as np

from keras_textclf.layers.bert import BertEncoder
from keras_textclf.pretrained.families import bert
from keras_textclf.pretrained.families._settings import Config
from keras_textclf.pretrained.weights import Weights

PREFIX = "roberta"


def read(
    config: Config, weights: Weights, layers: int | None, dropout: float
) -> tuple[np.ndarray, BertEncoder]:
    return bert.read(config, weights, layers, dropout, config.get("pad_token_id", 1) + 1)
