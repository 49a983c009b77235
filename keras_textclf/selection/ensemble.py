"""Several models as one: the weighted mean of their calibrated logits, in a single graph."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from scipy.optimize import minimize

from keras_textclf.classifier import TextClassifier
from keras_textclf.errors import InputError
from keras_textclf.evaluation.calibration import log_loss, probabilities_from
from keras_textclf.evaluation.decisions import as_flags
from keras_textclf.layers.adversarial import Perturbation
from keras_textclf.layers.lookup import Frozen
from keras_textclf.layers.probabilities import Probabilities
from keras_textclf.selection.surgery import graph_from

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
    if any(m.takes_ids or m.parts.labels != first.parts.labels for m in members):
        raise InputError("An ensemble's members must read text and have the same labels.")
    inputs, featurizers, vectors, heads = {}, {}, [], []
    for number, (member, share) in enumerate(zip(members, shares / shares.sum(), strict=True)):
        encoder = _renamed_encoder(member, prefix := f"m{number}_")
        for name, featurizer in member.featurizers.items():
            inputs[prefix + name], featurizers[prefix + name] = (
                encoder.input[prefix + name],
                featurizer,
            )
        vectors.append(encoder.outputs[0])
        scale = share / member.temperature
        heads.append([array * scale for array in member.get_layer("logits").get_weights()])
    head = keras.layers.Dense(len(first.label_names), dtype="float32", name="logits")
    logits = head(keras.layers.Concatenate(name="members")(vectors))
    kernels, biases = zip(*heads, strict=True)
    head.set_weights([np.concatenate(kernels), sum(biases)])
    # Further training has one recipe for all members, so it takes the gentlest.
    recipes = [member.recipe for member in members]
    recipe = dataclasses.replace(
        min(recipes, key=lambda r: r.learning_rate * r.table_rate),
        predict_tokens=min(r.predict_tokens for r in recipes),
        skips_padding=all(r.skips_padding for r in recipes),
    )
    parts = dataclasses.replace(
        first.parts, architecture="ensemble", featurizers=featurizers, recipe=recipe
    )
    parts.unlabeled = parts.held_out = parts.embedding_coverage = None
    output = Probabilities(first.multi_label, name="probabilities")(logits)
    model = TextClassifier(inputs, output, parts)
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
    encoder = graph_from(config, seed=model.parts.seed)
    for layer in encoder.layers:
        layer.set_weights(model.get_layer(layer.name.removeprefix(prefix)).get_weights())
    return encoder


def logits_from(probabilities: np.ndarray, multi_label: bool) -> np.ndarray:
    """The inverse of `probabilities_from`, as far as float32 has kept it."""
    logits = np.log(np.maximum(probabilities, 1e-30, dtype=float))
    return logits - np.log(np.maximum(1 - probabilities, 1e-7)) if multi_label else logits


def fit_weights(logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For logits [members, rows, labels]: the shares, adding up to 1, with the least log loss."""
    equal, flags = np.full(len(logits), 1 / len(logits)), as_flags(targets, logits.shape[2])

    def loss_and_slope(weights: np.ndarray) -> tuple[float, np.ndarray]:
        mixed, pull = np.tensordot(weights, logits, 1), (weights - equal) / _WEIGHT_SPREAD**2
        errors = probabilities_from(mixed, targets.ndim == 2) - flags
        loss = log_loss(mixed, targets) * targets.size + pull @ (weights - equal) / 2
        return loss, np.tensordot(logits, errors, 2) + pull

    bounds = [(0, None)] * len(equal)
    weights = minimize(loss_and_slope, equal, jac=True, bounds=bounds, options={"maxiter": 30}).x
    return weights / weights.sum() if weights.any() else equal
