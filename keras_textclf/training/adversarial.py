"""The adversarial and virtual adversarial step of Miyato, Dai and Goodfellow 2017."""

from typing import Any

import keras
from keras import ops

from keras_textclf.backend import Tensor, kernels
from keras_textclf.core.network import Network
from keras_textclf.layers.adversarial import Perturbation
from keras_textclf.layers.base import layers_of
from keras_textclf.training.step import Lookup, track

#: In a batch's inputs, marks that unlabelled texts follow the labelled ones.
UNLABELED = "unlabeled"
#: The length of the random shift from which the virtual direction is found.
_PROBE = 0.1


def scale_to(gradient: Tensor, mask: Tensor, norm: float) -> Tensor:
    """`gradient`, zero on padding, with an L2 norm of `norm` for each text."""
    gradient = gradient * ops.cast(mask, gradient.dtype)[..., None]
    # Dividing by the largest entry first keeps the squares of a tiny gradient from vanishing.
    gradient = gradient / (ops.max(ops.abs(gradient), axis=(1, 2), keepdims=True) + 1e-30)
    squares = ops.sum(ops.square(gradient), axis=(1, 2), keepdims=True)
    return gradient * (norm * ops.rsqrt(squares + 1e-12))


class Adversary:
    """One batch's losses as functions of a shift to each position's embedding."""

    def __init__(self, model: Network, x: dict[str, Tensor], y: Tensor, weights: Tensor) -> None:
        self.model, self.y, self.weights = model, y, weights
        self.lookup = Lookup(model, x)
        (self.layer,) = layers_of(model, Perturbation)
        (name,) = model.input
        self.mask = ops.not_equal(x[name], 0)
        self.labeled = slice(0, ops.shape(y)[0])

    def _shape(self, mask: Tensor) -> tuple[Any, ...]:
        return (*ops.shape(mask), self.layer.output[0].shape[-1])

    def loss(self, vectors: list[Tensor], shift: Tensor) -> tuple[Tensor, Tensor]:
        output = self.lookup.run(vectors, self.labeled, True, {self.layer: shift})
        return self.model.compute_loss(None, self.y, output, self.weights), output

    def clean(self) -> tuple[Tensor, Tensor, list[Tensor], Tensor]:
        """The clean loss, output and gradients, and from the same pass the worst shift."""
        mask = self.mask[self.labeled]
        loss, output, (slope, *gradients) = self.lookup.gradients(
            self.loss, ops.zeros(self._shape(mask))
        )
        return loss, output, gradients, scale_to(slope, mask, self.layer.epsilon)

    def virtual(self) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The divergence under the shift that changes the predictions most; needs no labels."""
        lookup = self.lookup
        before = ops.stop_gradient(lookup.run(lookup.vectors, None, False))

        def divergence(vectors: list[Tensor], shift: Tensor) -> tuple[Tensor, Tensor]:
            after = lookup.run(vectors, None, False, {self.layer: shift})
            return ops.mean(self.model.head.divergence(before, after, ops)), after

        noise = keras.random.normal(self._shape(self.mask), seed=self.layer.seeds)
        probe = [scale_to(noise, self.mask, _PROBE)]
        _, _, (slope,) = kernels.gradients(
            self.model, lambda shifts: divergence(lookup.vectors, *shifts), probe, []
        )
        shift = scale_to(slope, self.mask, self.layer.epsilon)
        return lookup.gradients(lambda vectors: divergence(vectors, shift))


def adversarial_step(model: Network, data: Any) -> Any:
    x, y, weights = keras.utils.unpack_x_y_sample_weight(data)
    adversary = Adversary(model, x, y, weights)
    loss, output, gradients, shift = adversary.clean()
    terms = [adversary.lookup.gradients(lambda vectors: adversary.loss(vectors, shift))]
    if UNLABELED in x:
        terms.append(adversary.virtual())
    for more_loss, _, more in terms:
        loss = loss + more_loss
        gradients = [a + b for a, b in zip(gradients, more, strict=True)]
    adversary.lookup.apply(gradients)
    return track(model, loss, y, output, weights)
