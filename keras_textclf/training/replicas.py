"""Several copies of a model's state, which take turns in its one compiled graph."""

import keras
import numpy as np

from keras_textclf.core.network import Network
from keras_textclf.data.corpus import Corpus
from keras_textclf.training.scoring import logits_of

State = list[np.ndarray]
_PROBES = 128


class Replicas:
    """The copies start alike and train on mostly the same rows. They therefore stay in one basin
    of the loss, and the mean of their weights is a model too (Wortsman et al. 2022)."""

    def __init__(self, model: Network, count: int, corpus: Corpus) -> None:
        self.model = model
        layers = [x for x in model.layers if x.trainable and x is not model.calibration]
        self._weights = [weight for layer in layers for weight in layer.weights]
        # The learning rate is shared, so that a callback sets it for all.
        slots = [v for v in model.optimizer.variables if v.name != "learning_rate"]
        self._variables = [*self._weights, *slots]
        self.states: list[State] = [read(self._variables)] * count if count > 1 else []
        if self.states:
            self._probes = corpus.jumbled(_PROBES, np.random.default_rng(model.description.seed))

    def enter(self, number: int) -> None:
        if self.states:
            write(self._variables, self.states[number])

    def leave(self, number: int) -> None:
        if self.states:
            self.states[number] = read(self._variables)

    def average(self, numbers: list[int]) -> None:
        """Give the model, which is one of these copies, their mean weights.

        What the copies disagree on cancels out, and leaves the logits smaller. They are scaled
        back, so that the copies' calibration holds for their mean.
        """
        if not self.states:
            return
        before = self._spread()
        for place, weight in enumerate(self._weights):
            weight.assign(sum(self.states[n][place] for n in numbers) / len(numbers))
        growth = before / self._spread()
        for weight in self.model.logits_layer.weights:
            weight.assign(weight * growth)

    def _spread(self) -> float:
        return self.model.head.spread(logits_of(self.model, self._probes))


def read(variables: list[keras.Variable]) -> State:
    return [variable.numpy() for variable in variables]


def write(variables: list[keras.Variable], state: State) -> None:
    for variable, array in zip(variables, state, strict=True):
        variable.assign(array)
