"""Matching a BERT to the training texts."""

import dataclasses
import itertools

import numpy as np

from keras_textclf.errors import InputError
from keras_textclf.pretrained.bert import BertCheckpoint
from keras_textclf.text.arrays import code_points
from keras_textclf.text.featurizer import TextChunks, length_fields
from keras_textclf.text.unicode import HAN
from keras_textclf.text.wordpiece import WordPieceFeaturizer

ENGLISH = "hf://sentence-transformers/all-MiniLM-L6-v2"
CHINESE = "hf://google-bert/bert-base-chinese"
MULTILINGUAL = "hf://google-bert/bert-base-multilingual-cased"
MOST_UNKNOWN = 0.15
_SAMPLE = 3000


def _sample(chunks: TextChunks) -> list[str]:
    """Texts from all through the data, which may be sorted by language."""
    sample: list[str] = []
    stride = 1
    for number, text in enumerate(itertools.chain.from_iterable(chunks())):
        if number % stride == 0:
            sample.append(text[:4000])
        if len(sample) == 2 * _SAMPLE:
            sample, stride = sample[::2], 2 * stride
    return sample


def choose_preset(chunks: TextChunks) -> str:
    """By the letters of the texts: plain Latin, mostly Han, or anything else."""
    codes = code_points(["".join(filter(str.isalpha, text)) for text in _sample(chunks)])
    plain = np.count_nonzero((codes > 0) & (codes < 128))
    han = sum(np.count_nonzero((codes >= low) & (codes <= high)) for low, high in HAN)
    other = np.count_nonzero(codes) - plain - han
    if han + other <= 0.005 * plain:
        return ENGLISH
    return CHINESE if han > max(plain, 10 * other) else MULTILINGUAL


def fit_wordpiece(
    checkpoint: BertCheckpoint, preset: str, chunks: TextChunks, max_length: int | None
) -> WordPieceFeaturizer:
    """The checkpoint's tokenizer, unless it cannot read these texts."""
    if max_length is not None and not 3 <= max_length <= checkpoint.max_length:
        raise InputError(
            f"max_length is {max_length}; {preset} reads 3 to {checkpoint.max_length}."
        )
    pieces = WordPieceFeaturizer.of(checkpoint.vocabulary, checkpoint.lowercase, 0)
    sample = _sample(chunks)
    parts = [
        pieces.encode_texts(sample[start : start + 100]) for start in range(0, len(sample), 100)
    ]
    total = sum(part.lengths.sum() for part in parts)
    unknown = sum(np.count_nonzero(part.values == pieces.unknown) for part in parts) / max(total, 1)
    if unknown > MOST_UNKNOWN:
        better = choose_preset(chunks)
        raise InputError(
            f"preset {preset} reads {unknown:.0%} of these texts as [UNK]. "
            f"Try preset={MULTILINGUAL if better == preset else better!r}."
        )
    return dataclasses.replace(pieces, **length_fields(max_length, checkpoint.max_length))
