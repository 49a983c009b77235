"""ELMo weights, from an options and HDF5 pair or from a TF-Hub module."""

import json
import os
import re
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from keras import ops

from keras_textclf.errors import InputError, require
from keras_textclf.files import atomic
from keras_textclf.layers.bilm import CHARACTERS, WORD_WIDTH, BiLM, spell

DEFAULT_SOURCE = "https://tfhub.dev/google/elmo/3"
#: How the names of AllenNLP's two files end.
OPTIONS_FILE, WEIGHTS_FILE = "options.json", "weights.hdf5"
_HUB_CELL_NAMES = {"kernel": "W_0", "bias": "B", "projection/kernel": "W_P_0"}
_PROBE = "The café on 5th Street wasn't open , so we walked home ."


def load_elmo(source: str | os.PathLike = DEFAULT_SOURCE) -> BiLM:
    """Load a frozen biLM from a TF-Hub handle or folder, or from a folder of two files.

    The two files' names end in `options.json` and `weights.hdf5`. A TF-Hub module is run on
    one sentence, and refused unless the biLM gives the same vectors.
    """
    folder = Path(source).expanduser()
    try:
        if "://" in str(source):
            return _from_hub(str(source))
        if not folder.is_dir():
            raise ValueError("it is neither a folder nor a TF-Hub handle")
        if (folder / "saved_model.pb").exists():
            return _from_hub(str(folder))
        return _from_files(folder)
    except ImportError:
        raise
    except Exception as error:  # TensorFlow, HDF5 and downloads have error classes of their own
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).strip()
        raise InputError(f"cannot load ELMo from '{source}': {reason.splitlines()[0]}") from error


def _from_files(folder: Path) -> BiLM:
    options = json.loads(_only_file(folder, f"*{OPTIONS_FILE}").read_text(encoding="utf-8"))
    cnn, lstm = options["char_cnn"], options["lstm"]
    bilm = BiLM(
        char_dim=cnn["embedding"]["dim"],
        filters=cnn["filters"],
        activation=cnn["activation"],
        highways=cnn["n_highway"],
        projection_dim=lstm["projection_dim"],
        units=lstm["dim"],
        depth=lstm["n_layers"],
        cell_clip=lstm.get("cell_clip"),
        projection_clip=lstm.get("proj_clip"),
        skip_connections=lstm["use_skip_connections"],
    )
    with h5py.File(_only_file(folder, f"*{WEIGHTS_FILE}")) as weights:
        return _filled(bilm, weights)


def save_elmo(bilm: BiLM, folder: Path, **notes: Any) -> None:
    """Write AllenNLP's two files. `notes` become further entries of the options."""
    options = {
        "char_cnn": {
            "embedding": {"dim": bilm.char_dim},
            "filters": bilm.filters,
            "activation": bilm.activation,
            "n_highway": bilm.highways,
            "n_characters": CHARACTERS,
            "max_characters_per_token": WORD_WIDTH,
        },
        "lstm": {
            "projection_dim": bilm.projection_dim,
            "dim": bilm.units,
            "n_layers": bilm.depth,
            "cell_clip": bilm.cell_clip,
            "proj_clip": bilm.projection_clip,
            "use_skip_connections": bilm.skip_connections,
        },
        **notes,
    }
    with atomic(folder / WEIGHTS_FILE) as draft, h5py.File(draft, "w") as weights:
        for name, variable in bilm.parts.items():
            # The format has no row for the padding id.
            weights[name] = variable.numpy()[1:] if name == "char_embed" else variable.numpy()
    with atomic(folder / OPTIONS_FILE) as draft:
        draft.write_text(json.dumps(options, indent=2), encoding="utf-8")


def _only_file(folder: Path, pattern: str) -> Path:
    found = list(folder.glob(pattern))
    if len(found) != 1:
        raise ValueError(f"it must hold one file named {pattern}, and holds {len(found)}")
    return found[0]


def _filled(bilm: BiLM, weights: Mapping[str, Any]) -> BiLM:
    bilm.build(None)
    for name, shape in bilm.weight_shapes().items():
        if name not in weights:
            raise KeyError(name)
        value = np.asarray(weights[name], "float32")
        if name == "char_embed" and len(value) == CHARACTERS - 1:
            value = np.pad(value, ((1, 0), (0, 0)))
        if value.shape != shape:
            raise ValueError(f"{name} has shape {value.shape} where {shape} is expected")
        bilm.parts[name].assign(value)
    bilm.trainable = False
    return bilm


def _from_hub(handle: str) -> BiLM:
    hub, tf = require("tensorflow_hub", "elmo"), require("tensorflow", "elmo")
    folder = hub.resolve(handle)
    reader = tf.train.load_checkpoint(f"{folder}/variables/variables")
    weights = {_hdf5_name(n): reader.get_tensor(n) for n in reader.get_variable_to_shape_map()}

    def matching(pattern: str) -> list[np.ndarray]:
        return [weights[name] for name in sorted(weights) if re.fullmatch(pattern, name)]

    cells = matching("RNN_0/.*/W_P_0")
    if not cells:
        raise ValueError("the module has no biLM variables")
    bilm = BiLM(
        char_dim=weights["char_embed"].shape[1],
        filters=[(kernel.shape[1], kernel.shape[3]) for kernel in matching(r"CNN/W_cnn_\d")],
        highways=len(matching(r"CNN_high_\d/W_carry")),
        projection_dim=cells[0].shape[1],
        units=cells[0].shape[0],
        depth=len(cells),
    )
    words = _PROBE.split()
    signature = hub.load(folder, tags=[]).signatures["tokens"]
    outputs = signature(tokens=tf.constant([words]), sequence_len=tf.constant([len(words)]))
    return _verified(_filled(bilm, weights), words, outputs)


def _hdf5_name(variable: str) -> str:
    return re.sub(
        "(?:rnn/)?lstm_cell/(kernel|bias|projection/kernel)$",
        lambda match: f"LSTMCell/{_HUB_CELL_NAMES[match[1]]}",
        variable.removeprefix("bilm/"),
    )


def _verified(bilm: BiLM, words: list[str], outputs: Mapping[str, Any]) -> BiLM:
    """Hold the biLM to a module's outputs for `words`."""
    lstms = [outputs[f"lstm_outputs{i + 1}"] for i in range(bilm.depth)]
    expected = np.stack([np.tile(outputs["word_emb"], 2), *lstms], axis=2)
    ids = np.array([[spell(word.encode()) for word in words]])
    differences = []
    # A module's variables do not say whether it has skip connections or adds <S> and </S>.
    for skips, boundaries in product((True, False), repeat=2):
        bilm.skip_connections, bilm.boundaries = skips, boundaries
        actual = ops.convert_to_numpy(bilm(ids))
        if np.allclose(actual, expected, rtol=1e-3, atol=1e-3):
            return bilm
        differences.append(np.abs(actual - expected).max())
    raise ValueError(
        f"the loaded weights do not reproduce the module's own output (off by "
        f"{min(differences):.2g}). Use a folder with the options.json and weights.hdf5 files"
    )
