"""The saved state of a featurizer."""

from typing import Any

import numpy as np

from keras_textclf.text.unicode import IGNORED, KINDS, SINGLE, SPACE, WORD
from keras_textclf.text.vocabulary import RESERVED_KEYS, WORD_TEXTS
from keras_textclf.text.words import UNSPELLED


def upgrade_featurizer(state: dict[str, Any], version: int) -> dict[str, Any]:
    """`state`, from a file of this format version, as `Featurizer.from_state` takes it."""
    if version >= 3:
        return state
    state = {**state, "tail_length": np.asarray(0)}
    if "table" in state:
        # These tables had four kinds of character. With no marks and no digits among them, they
        # compose nothing and join no identifiers. CharCNN read each space as it stood.
        space = SINGLE if state["kind"] == "CharFeaturizer" else SPACE
        changes, kinds = np.divmod(state["table"], 4)
        state["table"] = KINDS * changes + np.array([IGNORED, space, WORD, SINGLE], np.int32)[kinds]
    if "spelling" in state:
        state["spelling"] = _without_rare_words(state["spelling"], state["counts"])
    return state


def _without_rare_words(spelling: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """These files spelled out every word. No answer depends on that, so it is not passed on."""
    words = np.array(spelling.tobytes().decode().split("\n"), object)
    is_rare = counts < WORD_TEXTS
    is_rare[: len(RESERVED_KEYS)] = False
    words[is_rare] = UNSPELLED
    return np.frombuffer("\n".join(words).encode(), np.uint8)
