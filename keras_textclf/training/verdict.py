"""Saying that a model is of no use, and the likely reason."""

import warnings
from typing import Any

import numpy as np

from keras_textclf.core.network import Network
from keras_textclf.errors import UselessModelWarning
from keras_textclf.evaluation.held_out import HeldOut

#: With fewer rows than this for each label, the data is the first suspect.
_FEW_ROWS = 10
#: A model whose training loss fell by less than this share has learned next to nothing.
_LEAST_FALL = 0.1


def quiet_fit(model: Network, **options: Any) -> None:
    """For a caller that reports the result itself, a useless one too."""
    with warnings.catch_warnings(action="ignore", category=UselessModelWarning):
        model.fit(verbose=0, **options)


def uselessness(
    held: HeldOut, thresholds: np.ndarray, rows: int, training_losses: list[float]
) -> str | None:
    """A message, if the held-out rows show a model that is no better than the commonest label."""
    if not held.is_useless(thresholds):
        return None
    ours = held.scores(thresholds)[0]
    baseline = held.baseline().scores(held.head.default_thresholds)[0]
    labels = len(held.head.names)
    if rows < _FEW_ROWS * labels:
        cause = f"There are only {rows:,} rows for {labels:,} labels: add rows, or merge labels."
    elif training_losses and training_losses[-1] > (1 - _LEAST_FALL) * training_losses[0]:
        cause = (
            "It did not even learn its training rows: train for longer, change the learning rate, "
            "or try another architecture."
        )
    else:
        cause = (
            "What it learned does not carry over to other rows: check that the text and label "
            "columns are the right ones, add rows, or start from a pretrained model."
        )
    return (
        f"The model does no better than always giving the commonest label: it is right on "
        f"{ours:.1%} of {len(held):,} held-out rows, against {baseline:.1%}. {cause}"
    )
