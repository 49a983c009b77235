"""What a model file stores besides the graph and its weights."""

import dataclasses
import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, Self

from keras_textclf.core.recipe import Recipe
from keras_textclf.core.scope import Scope
from keras_textclf.data.learned import LearnedRows
from keras_textclf.heads import Head, head_of_kind
from keras_textclf.text.featurizer import Featurizer

FORMAT_VERSION = 3


@dataclass
class Description:
    architecture: str
    #: By the name of the graph's input that each one feeds.
    featurizers: dict[str, Featurizer]
    head: Head
    recipe: Recipe
    seed: int
    #: The columns of the training file that made up a text, and what joined them.
    text_columns: list[str] = field(default_factory=list)
    text_joiner: str = " "
    scope: Scope = field(default_factory=Scope)
    learned: LearnedRows = field(default_factory=LearnedRows)

    def fingerprint(self) -> str:
        """Equal for two models whose ids and output columns mean the same."""
        digest = hashlib.sha256(json.dumps(list(self.head.names)).encode())
        for name in sorted(self.featurizers):
            digest.update(self.featurizers[name].fingerprint())
        return digest.hexdigest()

    def get_config(self) -> dict[str, Any]:
        """Without the featurizers and the learned rows, which are stored as arrays."""
        return {
            "format_version": FORMAT_VERSION,
            "architecture": self.architecture,
            "head": self.head.kind,
            "label_names": list(self.head.names),
            "recipe": dataclasses.asdict(self.recipe),
            "scope": dataclasses.asdict(self.scope),
            "seed": self.seed,
            "text_columns": self.text_columns,
            "text_joiner": self.text_joiner,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(
            config["architecture"],
            featurizers={},
            head=head_of_kind(config["head"], config["label_names"]),
            recipe=Recipe(**config["recipe"]),
            scope=Scope(**config["scope"]),
            seed=config["seed"],
            text_columns=config["text_columns"],
            text_joiner=config["text_joiner"],
        )
