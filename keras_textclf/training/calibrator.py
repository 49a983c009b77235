"""Setting a model's temperature, thresholds and rare labels' biases from held-out rows."""

import numpy as np

from keras_textclf.core.network import Network
from keras_textclf.evaluation.held_out import HeldOut


class Calibrator:
    def __init__(self, model: Network, rare_shares: np.ndarray) -> None:
        """`rare_shares` is the share of the rows that each label to be lifted has, else zero."""
        self.model, self.rare_shares = model, rare_shares
        #: What has been added to the bias of the logits.
        self.lift = np.zeros(len(rare_shares), np.float32)
        self._temperature_per_spread: float | None = None

    def start_from(self, before: HeldOut) -> None:
        """For a model that is calibrated already: its logits for the held-out rows as it is now."""
        self._temperature_per_spread = self.model.temperature / before.spread

    def earlier_temperature(self, held: HeldOut) -> float | None:
        """The temperature that would leave the model as sure as it was before this training."""
        if self._temperature_per_spread is None:
            return None
        return self._temperature_per_spread * held.spread

    def calibrate(self, held: HeldOut) -> HeldOut:
        """Returns the rows' calibrated logits."""
        earlier = self.earlier_temperature(held)
        # A few training rows are soon memorised, which leaves a rare label's other texts ranked
        # well but short of the top.
        self.lift = held.fit_offsets(self.rare_shares * len(held))
        self.model.logits_layer.bias.assign_add(self.lift)
        held = held.with_logits(held.logits + self.lift)
        temperature = held.safe_temperature(earlier)
        held = held.at(temperature)
        self.model.calibrate(temperature, held.fit_thresholds())
        return held

    def remove_lift(self) -> None:
        """Before training goes on, which would only undo it."""
        if self.lift.any():
            self.model.logits_layer.bias.assign_sub(self.lift)
            self.lift = np.zeros_like(self.lift)
