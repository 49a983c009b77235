"""Which rows a `fit` holds out."""

from dataclasses import dataclass

import numpy as np

from keras_textclf.data.learned import LearnedRows
from keras_textclf.data.splits import Splitter, default_share
from keras_textclf.errors import InputError
from keras_textclf.training.labeled import Labeled

FOLDS = 5
#: A model that has been trained before is validated only if it has not learned this many rows.
_LEAST_NEW_ROWS = 10
#: New rows are cross-validated among up to this many times as many as may be on their own.
_OLD_ROWS = 2.5
#: A tenth of the rows says little of a label that has fewer than the first number of rows, and
#: the second times fewer than the commonest. The third times as many rows are then cross-validated.
_RARE_ROWS, _RARE_SKEW, _MORE_FOR_RARE = 50, 20, 5


@dataclass
class Split:
    #: The rows that each copy of the model is trained without. Several mean cross-validation.
    folds: list[np.ndarray]
    #: False if the model may have learned these rows before, so that they say nothing of its worth.
    honest: bool = True


def split_rows(
    data: Labeled,
    keys: np.ndarray,
    learned: LearnedRows,
    seed: int,
    wanted: float | np.ndarray | None,
    cross_validate_below: int,
) -> Split:
    """Hold out the `wanted` positions or share; by default a tenth or, of few rows, each fold."""
    if not isinstance(wanted, np.ndarray | None) and not 0 <= wanted < 1:
        raise InputError(f"validation_split is {wanted!r}; it must be from 0 to below 1.")
    cells, groups = data.cells(), data.groups
    splitter, honest = Splitter(cells, groups, seed), True
    if not learned.is_empty:
        among_new = Splitter(cells, groups, seed, learned.has(keys))
        if honest := len(among_new.candidates) >= _LEAST_NEW_ROWS:
            splitter = among_new
    new, counts = len(splitter.candidates), data.head.counts(data.targets)
    if counts[counts > 0].min(initial=_RARE_ROWS) < min(_RARE_ROWS, counts.max() / _RARE_SKEW):
        cross_validate_below *= _MORE_FOR_RARE
    if isinstance(wanted, np.ndarray):
        folds = [np.intersect1d(data.rows[wanted], splitter.candidates)]
    elif wanted is not None:
        folds = [splitter.hold_out(max(round(wanted * len(data)), 1) if wanted else 0)]
    elif new < cross_validate_below and len(data) < _OLD_ROWS * cross_validate_below:
        folds = splitter.folds(FOLDS)
    else:
        count = max(round(default_share(len(data)) * len(data)), 1)
        folds = [splitter.hold_out(min(count, (new + 1) // 2))]
    return Split([held for held in folds if len(held)], honest)
