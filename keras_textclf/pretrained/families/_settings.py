"""What the families' configs have in common."""

from typing import Any

from keras_textclf.errors import InputError

Config = dict[str, Any]
# From the names in a Hugging Face config to those of EncoderBlock.
_ACTIVATIONS = {
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
    "silu": "silu",
    "swish": "silu",
}


def activation(config: Config, key: str) -> str:
    name = config.get(key, "gelu")
    if name not in _ACTIVATIONS:
        raise InputError(f"its {key} is {name!r}, which is not supported")
    return _ACTIVATIONS[name]


def expect(config: Config, **values: Any) -> None:
    """Refuse a variant of the architecture, which would load and then give wrong answers."""
    for key, value in values.items():
        if config.get(key, value) != value:
            raise InputError(f"its {key} is {config[key]!r}, which is not supported")


def depth(available: int, layers: int | None) -> int:
    if layers and layers > available:
        raise InputError(f"layers is {layers}, but it has only {available}")
    return layers or available
