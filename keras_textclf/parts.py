"""What a model carries besides its graph, and how that is written into a `.keras` file."""

import dataclasses
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from keras_textclf.core.migrations.featurizers import upgrade_featurizer
from keras_textclf.data.dataset import Dataset
from keras_textclf.data.examples import Examples
from keras_textclf.data.labels import LabelSet
from keras_textclf.errors import InputError
from keras_textclf.text.featurizer import Featurizer
from keras_textclf.text.unicode import CODE_POINTS
from keras_textclf.training.recipe import Recipe

FORMAT_VERSION = 3


@dataclass
class Parts:
    architecture: str
    featurizers: dict[str, Featurizer]
    labels: LabelSet
    recipe: Recipe
    seed: int
    #: The columns of the training file that made up a text, and what joined them.
    text_columns: list[str] = field(default_factory=list)
    text_joiner: str = " "
    #: The format version of the file that this was read from.
    version: int = FORMAT_VERSION
    # The rest lives in memory only. It is the user's data, and is never saved.
    examples: Examples | None = None
    unlabeled: list[str] | None = None
    #: The share of the training texts' tokens that had a pretrained vector.
    embedding_coverage: float | None = None
    #: The last fit's probabilities and targets for its held-out rows.
    held_out: tuple[np.ndarray, np.ndarray] | None = None
    #: Finishes the last fit on its held-out rows, if that has not been done. Its argument, if
    #: any, is the share of the usual steps to take.
    refit: Callable[..., None] | None = field(default=None, init=False)
    #: Views of the graph and compiled functions, each made on first use.
    cache: dict[str, Any] = field(default_factory=dict, init=False)

    def adopt(self, examples: Examples | None) -> None:
        """Make `examples` the data that `fit()` trains on, and take over its text columns."""
        self.examples = examples
        if examples and isinstance(source := examples.source, Dataset):
            self.text_columns, self.text_joiner = list(source.text_columns), source.text_joiner

    def fingerprint(self) -> str:
        """Equal for two models whose ids and output columns mean the same."""
        digest = hashlib.sha256(json.dumps(list(self.labels.names)).encode())
        for name in sorted(self.featurizers):
            digest.update(self.featurizers[name].fingerprint())
        return digest.hexdigest()

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "architecture": self.architecture,
            "label_names": list(self.labels.names),
            "multi_label": self.labels.multi_label,
            "recipe": dataclasses.asdict(self.recipe),
            "seed": self.seed,
            "text_columns": self.text_columns,
            "text_joiner": self.text_joiner,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Parts":
        """Without the featurizers, which `load_assets` adds."""
        check_format(config["format_version"])
        labels = LabelSet(config["label_names"], config["multi_label"])
        rest = (config[name] for name in ("seed", "text_columns", "text_joiner", "format_version"))
        return cls(config["architecture"], {}, labels, Recipe(**config["recipe"]), *rest)

    def save_assets(self, folder: Path) -> None:
        for number, (name, featurizer) in enumerate(self.featurizers.items()):
            state: dict[str, Any] = {"input": name, **featurizer.state()}
            if "table" in state:  # Stored as runs: it is 4 MB of mostly equal neighbours.
                table = state.pop("table").ravel()
                starts = np.flatnonzero(np.diff(table, prepend=-1 - table[0]))
                state["table_runs"] = np.stack([table[starts], np.diff(starts, append=len(table))])
            np.savez(folder / f"featurizer_{number:03}.npz", **state)

    def load_assets(self, folder: Path) -> None:
        for path in sorted(folder.glob("featurizer_*.npz")):
            with np.load(path, allow_pickle=False) as saved:
                state = dict(saved)
            if "table_runs" in state:
                table = np.repeat(*state.pop("table_runs")).astype(np.int32)
                state["table"] = table.reshape(-1, CODE_POINTS)
            name = str(state.pop("input"))
            self.featurizers[name] = Featurizer.from_state(upgrade_featurizer(state, self.version))


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"The model file has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade keras_textclf."
        )
