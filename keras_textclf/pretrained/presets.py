"""Matching a pretrained encoder to the training texts."""

import dataclasses
import itertools
import re

import numpy as np

from keras_textclf.errors import InputError
from keras_textclf.pretrained.encoders import Checkpoint
from keras_textclf.text.arrays import code_points
from keras_textclf.text.featurizer import TextChunks, length_fields
from keras_textclf.text.pieces import PieceFeaturizer
from keras_textclf.text.unicode import HAN

ENGLISH = "hf://sentence-transformers/all-MiniLM-L6-v2"
CHINESE = "hf://google-bert/bert-base-chinese"
MULTILINGUAL = "hf://sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MOST_UNKNOWN = 0.15
_SAMPLE = 3000
#: Attention's cost grows with the square of the length, so more is read only when asked for.
_DEFAULT_LENGTH = 512
_LATIN = ((1, 0x24F), (0x1E00, 0x1EFF))
_ACCENTED = re.compile("[À-ÖØ-öø-ɏḀ-ỿ]|[A-Za-z][\u0300-\u036f]")
_ENGLISH_WORDS = re.compile(
    r"\b(the|and|of|is|it|for|my|you|your|with|this|that|have|not|what|how|from|please)\b", re.I
)
#: In English data, at most this share of the letters are of other scripts, and this share of the
#: texts have an accent and none of the commonest English words.
_OTHER_LETTERS, _OTHER_TEXTS = 0.005, 0.05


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
    """For English, perhaps with a few accents; for mostly Han; or for anything else."""
    sample = _sample(chunks)
    codes = code_points(["".join(filter(str.isalpha, text)) for text in sample])
    latin, han = (
        sum(np.count_nonzero((codes >= low) & (codes <= high)) for low, high in script)
        for script in (_LATIN, HAN)
    )
    other = np.count_nonzero(codes) - latin - han
    foreign = [
        text for text in sample if _ACCENTED.search(text) and not _ENGLISH_WORDS.search(text)
    ]
    if han + other <= _OTHER_LETTERS * latin and len(foreign) <= _OTHER_TEXTS * len(sample):
        return ENGLISH
    return CHINESE if han > max(latin, 10 * other) else MULTILINGUAL


def fit_featurizer(
    checkpoint: Checkpoint, preset: str, chunks: TextChunks, max_length: int | None
) -> PieceFeaturizer:
    """The checkpoint's tokenizer, unless it cannot read these texts."""
    pieces, longest = checkpoint.featurizer, checkpoint.encoder.max_length
    if max_length is not None and not 3 <= max_length <= longest:
        raise InputError(f"max_length is {max_length}; {preset} reads 3 to {longest}.")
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
    return dataclasses.replace(pieces, **length_fields(max_length, min(longest, _DEFAULT_LENGTH)))
