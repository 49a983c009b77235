"""The saved state of a featurizer."""

from typing import Any


def upgrade_featurizer(state: dict[str, Any], version: int) -> dict[str, Any]:
    """`state`, from a file of this format version, as `Featurizer.from_state` takes it."""
    return state
