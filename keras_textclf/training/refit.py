"""Finishing a model on the rows that were held out, and checking that this did no harm."""

import math
from dataclasses import dataclass

import numpy as np

from keras_textclf.core.network import Network
from keras_textclf.training.batcher import Batcher
from keras_textclf.training.counted_table import CountedTable
from keras_textclf.training.labeled import Labeled
from keras_textclf.training.optimizer import RowSparseAdam
from keras_textclf.training.scoring import score
from keras_textclf.training.supervisor import Supervisor

#: A third of the held-out rows, and at most this many, stay held out for the check.
_CHECKED_ROWS = 64
#: A refit is undone if it raises their error by more than this many standard errors.
_TOLERANCE = 2.0
#: Rows that have been learned already, for each held-out row in the mix.
_OLD_ROWS = 3


@dataclass
class Refit:
    model: Network
    #: The first run's batcher, and the rows that it lacked.
    batcher: Batcher
    held: Labeled
    #: Each row's key in the record of learned rows.
    keys: np.ndarray
    #: The epochs that were kept, and what calibration then added to the bias of the logits.
    epochs: int
    lift: np.ndarray
    counted: CountedTable | None

    def __call__(self, share: float = 1) -> bool:
        """Go on until the held-out rows have been seen as often as the rest, or for a `share` of
        that. Returns whether the result was kept."""
        model, random = self.model, np.random.default_rng(self.model.description.seed)
        count = min(_CHECKED_ROWS, math.ceil(len(self.held) / 3))
        groups = self.held.groups[self.held.rows]
        order = np.argsort(random.permutation(len(self.held.groups))[groups], kind="stable")
        is_checked = np.isin(groups, groups[order[:count]])
        check, new = self.held.only(self.held.rows[is_checked]), self.held.rows[~is_checked]
        if not len(new):
            return False
        batcher = self._mixed(new, share, random)
        weights, history, kept = model.get_weights(), model.history, False
        rate = float(model.optimizer.learning_rate)
        try:
            self._set_rate(rate * model.recipe.refit_rate)
            kept = self._train(batcher, check)
        finally:
            model.history = history
            self._set_rate(rate)
            if kept:
                model.description.learned = model.description.learned.plus(self.keys[new])
                if self.counted and batcher.counts:
                    self.counted.ratios = batcher.counts.ratios
            else:
                model.set_weights(weights)
        return kept

    def _set_rate(self, rate: float) -> None:
        if isinstance(self.model.optimizer, RowSparseAdam):  # A user's own may have a schedule.
            self.model.optimizer.learning_rate = rate

    def _mixed(self, new: np.ndarray, share: float, random: np.random.Generator) -> Batcher:
        count = math.ceil(share * self.epochs * len(new))
        old = random.permutation(self.batcher.data.rows)
        rows = [np.resize(old, _OLD_ROWS * count), np.resize(random.permutation(new), count)]
        batcher = self.batcher.shuffling(np.concatenate(rows))
        if self.counted:
            batcher.counts = self.counted.count(batcher.data.only(np.append(old, new)))
        return batcher

    def _train(self, batcher: Batcher, check: Labeled) -> bool:
        model, temperature = self.model, self.model.temperature
        model.logits_layer.bias.assign_sub(self.lift)
        before = score(model, check)
        if self.counted and batcher.counts:
            self.counted.shift_to(batcher.counts.ratios)
        if isinstance(model.optimizer, RowSparseAdam):
            model.optimizer.restart(batcher.steps if model.recipe.decay else None)
        supervisor = Supervisor(model, [batcher])
        supervisor.epoch = self.epochs
        supervisor.train(epochs=self.epochs + 1, steps_per_epoch=batcher.steps, verbose=0)
        after = score(model, check)
        # More steps make the logits larger, which the temperature and the lift have to follow.
        growth = after.spread / before.spread
        model.calibration.temperature.assign(temperature * growth)
        model.logits_layer.bias.assign_add(self.lift * growth)
        after = after.with_logits(after.logits / growth + self.lift).at(temperature)
        before = before.with_logits(before.logits + self.lift).at(temperature)
        return after.is_as_good_as(before, _TOLERANCE)
