"""Several copies of a model's state, which take turns in its one compiled graph."""

import keras
import numpy as np

from keras_textclf.core.network import Network

State = list[np.ndarray]


class Replicas:
    """The copies start alike and train on mostly the same rows. They therefore stay in one basin
    of the loss, and the mean of their weights is a model too (Wortsman et al. 2022)."""

    def __init__(self, model: Network, count: int) -> None:
        layers = [x for x in model.layers if x.trainable and x is not model.calibration]
        self._weights = [weight for layer in layers for weight in layer.weights]
        # The learning rate is shared, so that a callback sets it for all.
        slots = [v for v in model.optimizer.variables if v.name != "learning_rate"]
        self._variables = [*self._weights, *slots]
        self.states: list[State] = [read(self._variables)] * count if count > 1 else []

    def enter(self, number: int) -> None:
        if self.states:
            write(self._variables, self.states[number])

    def leave(self, number: int) -> None:
        if self.states:
            self.states[number] = read(self._variables)

    def average(self, numbers: list[int]) -> None:
        """Give the model the mean weights of these copies."""
        if self.states:
            for place, weight in enumerate(self._weights):
                weight.assign(sum(self.states[n][place] for n in numbers) / len(numbers))


def read(variables: list[keras.Variable]) -> State:
    return [variable.numpy() for variable in variables]


def write(variables: list[keras.Variable], state: State) -> None:
    for variable, array in zip(variables, state, strict=True):
        variable.assign(array)
