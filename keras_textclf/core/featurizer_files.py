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
        if "table" in state:  # Stored as runs: it is 4 MB of mostly equal neighbours.
            table = state.pop("table").ravel()
            starts = np.flatnonzero(np.diff(table, prepend=-1 - table[0]))
            state["table_runs"] = np.stack([table[starts], np.diff(starts, append=len(table))])
        np.savez(folder / f"featurizer_{number:03}.npz", **state)


def load_featurizers(folder: Path, version: int) -> dict[str, Featurizer]:
    featurizers = {}
    for path in sorted(folder.glob("featurizer_*.npz")):
        with np.load(path, allow_pickle=False) as saved:
            state = dict(saved)
        if "table_runs" in state:
            table = np.repeat(*state.pop("table_runs")).astype(np.int32)
            state["table"] = table.reshape(-1, CODE_POINTS)
        name = str(state.pop("input"))
        featurizers[name] = Featurizer.from_state(upgrade_featurizer(state, version))
    return featurizers
