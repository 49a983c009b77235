"""A tiny random ELMo in the published file format, and input for it."""

from pathlib import Path

import numpy as np

from keras_textclf.layers.bilm import CHARACTERS, WORD_WIDTH, BiLM, spell
from keras_textclf.pretrained.elmo import save_elmo


def write_tiny_elmo(folder):
    """Write options.json and weights.hdf5 into `folder`, and return it."""
    bilm = BiLM(char_dim=8, filters=[(1, 8), (3, 24)], highways=1, projection_dim=16, units=24)
    bilm.build(None)
    rng = np.random.default_rng(0)
    for name, shape in bilm.weight_shapes().items():
        if name == "char_embed":
            values = np.pad(rng.normal(size=(CHARACTERS - 1, shape[1])), [(1, 0), (0, 0)])
        else:
            values = rng.normal(size=shape) / np.sqrt(np.prod(shape[:-1] or 100))
        bilm.parts[name].assign(values.astype("float32"))
    folder = Path(folder)
    save_elmo(bilm, folder)
    return folder


def character_ids(texts):
    """The padded input of a BiLM for texts split on whitespace."""
    texts = [text.split() for text in texts]
    ids = np.zeros((len(texts), max(map(len, texts)), WORD_WIDTH), "int32")
    for row, words in enumerate(texts):
        for column, word in enumerate(words):
            ids[row, column] = spell(word.encode())
    return ids
