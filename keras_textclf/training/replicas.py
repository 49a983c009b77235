"""Several copies of a model's state, which take turns in its one compiled graph."""

from collections.abc import Iterator
from contextlib import contextmanager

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
        self._moments: dict[int, tuple[np.ndarray, float]] = {}
        if self.states:
            self._probes = corpus.jumbled(_PROBES, np.random.default_rng(model.description.seed))

    def enter(self, number: int) -> None:
        if self.states:
            write(self._variables, self.states[number])

    def leave(self, number: int) -> None:
        if self.states:
            self.states[number] = read(self._variables)
            self._moments[number] = self._measure()

    @contextmanager
    def changing(self, number: int) -> Iterator[None]:
        """What is done to the model's weights in here is done to this copy's."""
        self.enter(number)
        yield
        if self.states:
            self.states[number] = read(self._variables)

    def average(self) -> None:
        """Give the model the mean weights of the copies that have been trained.

        What the copies disagree on cancels out, and leaves the logits smaller. They are scaled
        back, so that the copies' calibration holds for their mean.
        """
        if not self.states:
            return
        states = [self.states[number] for number in self._moments]
        for place, weight in enumerate(self._weights):
            weight.assign(sum(state[place] for state in states) / len(states))
        means, spreads = zip(*self._moments.values(), strict=True)
        mean, spread = self._measure()
        growth = np.mean(spreads) / spread
        kernel, bias = self.model.logits_layer.get_weights()
        bias = (bias - mean) * growth + np.mean(means, axis=0)
        self.model.logits_layer.set_weights([kernel * growth, bias])

    def _measure(self) -> tuple[np.ndarray, float]:
        """The model's mean logits on the probes, and their spread around that."""
        logits = logits_of(self.model, self._probes)
        mean = logits.mean(axis=0)
        return mean, self.model.head.spread(logits - mean)


def read(variables: list[keras.Variable]) -> State:
    return [variable.numpy() for variable in variables]


def write(variables: list[keras.Variable], state: State) -> None:
    for variable, array in zip(variables, state, strict=True):
        variable.assign(array)
