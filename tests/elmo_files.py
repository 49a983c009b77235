"""A tiny random ELMo in the published file format, and input for it."""

import json
from pathlib import Path

import h5py
import numpy as np

from keras_textclf.layers.bilm import CHARACTERS, WORD_WIDTH, BiLM, spell


def write_tiny_elmo(folder):
    """Write options.json and weights.hdf5 into `folder`, and return it."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    bilm = BiLM(char_dim=8, filters=[(1, 8), (3, 24)], highways=1, projection_dim=16, units=24)
    options = {
        "char_cnn": {
            "embedding": {"dim": bilm.char_dim},
            "filters": bilm.filters,
            "n_highway": bilm.highways,
            "n_characters": CHARACTERS,
            "max_characters_per_token": 50,
            "activation": "relu",
        },
        "lstm": {
            "dim": bilm.units,
            "projection_dim": bilm.projection_dim,
            "n_layers": bilm.depth,
            "cell_clip": 3,
            "proj_clip": 3,
            "use_skip_connections": True,
        },
    }
    (folder / "options.json").write_text(json.dumps(options))
    rng = np.random.default_rng(0)
    with h5py.File(folder / "weights.hdf5", "w") as file:
        for name, shape in bilm.weight_shapes().items():
            if name == "char_embed":
                values = rng.normal(size=(CHARACTERS - 1, shape[1]))
            else:
                values = rng.normal(size=shape) / np.sqrt(np.prod(shape[:-1] or 100))
            file[name] = values.astype("float32")
    return folder


def character_ids(texts):
    """The padded input of a BiLM for texts split on whitespace."""
    texts = [text.split() for text in texts]
    ids = np.zeros((len(texts), max(map(len, texts)), WORD_WIDTH), "int32")
    for row, words in enumerate(texts):
        for column, word in enumerate(words):
            ids[row, column] = spell(word.encode())
    return ids
