"""The config of a model and of its layers.

Keras stores weights by the class of their layer and its order in the graph. So a migration may
rewire and reconfigure layers, but adding, removing or renaming a class would mix the weights up.
"""

import copy
from typing import Any

import keras
import numpy as np

Config = dict[str, Any]


def rebuild(config: Config, custom_objects: Any = None) -> tuple[Config, keras.Model]:
    """Today's form of a saved model's config, and its graph, ready for the file's weights."""
    config = copy.deepcopy(config)
    layers = config["graph"]["layers"]
    reordered = []
    if config["format_version"] < 3:
        config["scope"] = {}
        del config["recipe"]["weight_decay"]
        _name_the_head(config, layers)
        reordered = _take_words_out_of_contexts(layers)
        for layer in layers:  # These named the arguments of `build` as they were then.
            layer["build_config"] = None
    graph = keras.Model.from_config(config["graph"], custom_objects)
    for name, units in reordered:
        _reorder_on_loading(graph.get_layer(name), units)
    return config, graph


def _name_the_head(config: Config, layers: list[Config]) -> None:
    several = config.pop("multi_label")
    config["head"] = "multi_label" if several else "single_label"
    for layer in layers:
        if layer["class_name"] == "Probabilities":
            del layer["config"]["multi_label"]
            layer["config"]["activation"] = "sigmoid" if several else "softmax"


def _take_words_out_of_contexts(layers: list[Config]) -> list[tuple[str, int]]:
    """Version 1's RCNN put each word between its contexts; now the pooling layer looks it up.

    Returns the name of each pooling layer that was rewired, and the width of one context.
    """
    with_words = {
        layer["name"]: layer
        for layer in layers
        if layer["class_name"] == "Contexts" and layer["config"].pop("words", True)
    }
    rewired = []
    for layer in layers:
        if layer["class_name"] == "ProjectedMaxPool":
            arguments = layer["inbound_nodes"][0]["args"]
            if contexts := with_words.get(arguments[0]["config"]["keras_history"][0]):
                arguments += contexts["inbound_nodes"][0]["args"][:2]
                rewired.append((layer["name"], contexts["config"]["units"]))
    return rewired


def _reorder_on_loading(pooling: keras.Layer, units: int) -> None:
    """The file's kernel reads (left, word, right), and the layer (left, right, word)."""

    def load_once(store: Any) -> None:
        del pooling.load_own_variables
        pooling.load_own_variables(store)
        left, word, right = np.split(pooling.kernel.numpy(), [units, -units])
        pooling.kernel.assign(np.concatenate([left, right, word]))

    pooling.load_own_variables = load_once
