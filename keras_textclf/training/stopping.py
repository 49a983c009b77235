"""Which epoch to keep, and when to stop."""

import math
from dataclasses import dataclass
from typing import Any

DEFAULT_MONITOR = "val_calibrated_loss"
#: A loss counts as better only when it falls by at least this share.
LEAST_GAIN = 0.002


@dataclass
class Stopping:
    monitor: str
    #: Epochs without a clear gain before training stops.
    patience: int
    least_gain: float
    #: Whether a lower value of the monitored metric is better, once that is known.
    lower_is_better: bool | None = None
    best_epoch: int = -1
    #: That epoch's monitored value, negated if higher is better, and its calibrated loss.
    best_value: float = math.inf
    best_loss: float = math.inf
    #: The last epoch that was clearly better than those before it.
    last_gain: int = -1

    def is_best(self, epoch: int, logs: dict[str, Any]) -> bool:
        """Take note of an epoch. The calibrated loss settles a tie."""
        value = logs[self.monitor] if self.lower_is_better else -logs[self.monitor]
        loss = logs[DEFAULT_MONITOR]
        if not (value, loss) < (self.best_value, self.best_loss):
            return False
        if value == self.best_value:
            clearly = loss < self.best_loss * (1 - self.least_gain)
        else:
            clearly = not self.lower_is_better or value < self.best_value * (1 - self.least_gain)
        self.best_epoch, self.best_value, self.best_loss = epoch, value, loss
        if clearly:
            self.last_gain = epoch
        return True

    def has_stalled(self, epoch: int) -> bool:
        return epoch - self.last_gain >= self.patience
