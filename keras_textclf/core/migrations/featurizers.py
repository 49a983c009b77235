"""The saved state of a featurizer."""

from typing import Any

import numpy as np

from keras_textclf.text.unicode import IGNORED, KINDS, SINGLE, SPACE, WORD
from keras_textclf.text.vocabulary import RESERVED_KEYS, WORD_TEXTS
from keras_textclf.text.words import UNSPELLED


def upgrade_featurizer(state: dict[str, Any], version: int) -> dict[str, Any]:
    """`state`, from a file of this format version, as it would be saved today."""
    if version >= 3:
        return state
    state = {**state, "tail_length": np.asarray(0)}
    if "table_runs" in state:
        # These foldings had four kinds of character. With no marks and no digits among them, they
        # compose nothing and join no identifiers. CharCNN read each space as it stood.
        space = SINGLE if state["kind"] == "CharFeaturizer" else SPACE
        entries, lengths = state.pop("table_runs")
        changes, kinds = np.divmod(entries, 4)
        entries = KINDS * changes + np.take([IGNORED, space, WORD, SINGLE], kinds)
        state["folding_runs"] = np.stack([entries, lengths])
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
