"""Several models as one: the weighted mean of their calibrated logits, in a single graph."""

import dataclasses
import functools
import operator
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from scipy.optimize import minimize

from keras_textclf.classifier import TextClassifier
from keras_textclf.core.network import add_head
from keras_textclf.errors import InputError
from keras_textclf.evaluation.held_out import HeldOut
from keras_textclf.layers.adversarial import Perturbation
from keras_textclf.layers.lookup import Frozen
from keras_textclf.transform.surgery import graph_from

#: How far, as a deviation, a weight is expected to be from an equal share.
_WEIGHT_SPREAD = 0.2


def ensemble(
    members: Sequence[TextClassifier], weights: Sequence[float] | np.ndarray | None = None
) -> TextClassifier:
    """An ordinary model with its own copy of each member's encoder, and one head over them all."""
    shares = np.ones(len(members)) if weights is None else np.asarray(weights, float)
    if shares.shape != (len(members),) or not (shares >= 0).all() or not shares.sum() > 0:
        raise InputError("An ensemble takes one or more members and a weight, 0 or more, for each.")
    first = members[0]
    if any(m.takes_ids or m.head != first.head for m in members):
        raise InputError("An ensemble's members must read text and have the same labels.")
    inputs, featurizers, vectors, heads = {}, {}, [], []
    for number, (member, share) in enumerate(zip(members, shares / shares.sum(), strict=True)):
        prefix = f"m{number}_"
        encoder = _renamed_encoder(member, prefix)
        for name, featurizer in member.featurizers.items():
            inputs[prefix + name] = encoder.input[prefix + name]
            featurizers[prefix + name] = featurizer
        vectors.append(encoder.outputs[0])
        scale = share / member.temperature
        heads.append([array * scale for array in member.logits_layer.get_weights()])
    # Further training has one recipe for all members, so it takes the gentlest.
    recipes = [member.recipe for member in members]
    recipe = dataclasses.replace(
        min(recipes, key=lambda r: r.learning_rate * r.table_rate),
        predict_tokens=min(r.predict_tokens for r in recipes),
        skips_padding=all(r.skips_padding for r in recipes),
    )
    learned = functools.reduce(operator.or_, (member.description.learned for member in members))
    description = dataclasses.replace(
        first.description,
        architecture="ensemble",
        featurizers=featurizers,
        recipe=recipe,
        learned=learned,
    )
    output = add_head(keras.layers.Concatenate(name="members")(vectors), first.head, "zeros")
    model = TextClassifier(inputs, output, description)
    kernels, biases = zip(*heads, strict=True)
    model.logits_layer.set_weights([np.concatenate(kernels), sum(biases)])
    model.memory.examples = first.memory.examples
    model.compile()
    return model


def _renamed_encoder(model: TextClassifier, prefix: str) -> keras.Model:
    """A copy with prefixed names, and without the layers that call for a training of their own."""
    config = model.encoder.get_config()
    skipped = {
        layer["name"]: [x["config"]["keras_history"] for x in layer["inbound_nodes"][0]["args"]]
        for layer in config["layers"]
        if isinstance(model.get_layer(layer["name"]), Frozen | Perturbation)
    }
    names = {layer["name"] for layer in config["layers"]}

    def rewired(node: Any) -> Any:
        """A tensor is named as [layer, call, output]."""
        if isinstance(node, dict):
            return {key: rewired(value) for key, value in node.items()}
        if not isinstance(node, list | tuple):
            return node
        if len(node) == 3 and isinstance(node[0], str) and node[0] in names:
            name, call, output = node
            is_gone = name in skipped
            return rewired(skipped[name][output]) if is_gone else [prefix + name, call, output]
        return type(node)(map(rewired, node))

    config["layers"] = [layer for layer in config["layers"] if layer["name"] not in skipped]
    config = rewired(config)
    config["input_layers"] = {prefix + name: x for name, x in config["input_layers"].items()}
    for layer in config["layers"]:
        layer["name"] = layer["config"]["name"] = prefix + layer["name"]
    encoder = graph_from(config, seed=model.description.seed)
    for layer in encoder.layers:
        layer.set_weights(model.get_layer(layer.name.removeprefix(prefix)).get_weights())
    return encoder


def fit_weights(members: Sequence[HeldOut]) -> np.ndarray:
    """For several models' logits on the same rows: the shares, adding up to 1, of least loss."""
    logits, first = np.stack([member.logits for member in members], dtype=float), members[0]
    equal, flags = np.full(len(logits), 1 / len(logits)), first.flags
    choices = len(first) * first.head.choices_per_text

    def loss_and_slope(weights: np.ndarray) -> tuple[float, np.ndarray]:
        mixed = first.with_logits(np.tensordot(weights, logits, 1))
        pull = (weights - equal) / _WEIGHT_SPREAD**2
        loss = mixed.loss * choices + pull @ (weights - equal) / 2
        return loss, np.tensordot(logits, mixed.probabilities - flags, 2) + pull

    bounds = [(0, None)] * len(equal)
    weights = minimize(loss_and_slope, equal, jac=True, bounds=bounds, options={"maxiter": 30}).x
    return weights / weights.sum() if weights.any() else equal
