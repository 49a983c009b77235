"""A model's featurizers as files among the assets of its `.keras` archive."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from keras_textclf.core.migrations.featurizers import upgrade_featurizer
from keras_textclf.text.featurizer import Featurizer
from keras_textclf.text.unicode import CODE_POINTS


def save_featurizers(featurizers: Mapping[str, Featurizer], folder: Path) -> None:
    for number, (name, featurizer) in enumerate(featurizers.items()):
        state: dict[str, Any] = {"input": name, **featurizer.state()}
        if "folding" in state:  # Stored as runs: it is 4 MB of mostly equal neighbours.
            state["folding_runs"] = _runs(state.pop("folding").ravel())
        np.savez(folder / f"featurizer_{number:03}.npz", **state)


def load_featurizers(folder: Path, version: int) -> dict[str, Featurizer]:
    featurizers = {}
    for path in sorted(folder.glob("featurizer_*.npz")):
        with np.load(path, allow_pickle=False) as saved:
            state = upgrade_featurizer(dict(saved), version)
        if "folding_runs" in state:
            folding = np.repeat(*state.pop("folding_runs")).astype(np.int32)
            state["folding"] = folding.reshape(-1, CODE_POINTS)
        name = str(state.pop("input"))
        featurizers[name] = Featurizer.from_state(state)
    return featurizers


def _runs(values: np.ndarray) -> np.ndarray:
    """The value of each run of equal values, and its length."""
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    return np.stack([values[starts], np.diff(starts, append=len(values))])
