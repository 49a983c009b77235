"""The families of encoder. Each public module here reads the `model_type` that it is named after.

A module defines `PREFIX`, the encoder's name inside a checkpoint that has a head, and
`read(config, weights, layers, dropout)`, which gives the word table and the encoder.
"""

import pkgutil
from importlib import import_module
from types import ModuleType

from keras_textclf.errors import InputError


def family_names() -> list[str]:
    modules = pkgutil.iter_modules(__path__)
    return [module.name.replace("_", "-") for module in modules if module.name[0] != "_"]


def get_family(model_type: str | None) -> ModuleType:
    if model_type is None or model_type not in family_names():
        raise InputError(
            f"its architecture is {model_type or 'not named in config.json'}, and those that can "
            f"be read are {', '.join(family_names())}"
        )
    return import_module(f"{__name__}.{model_type.replace('-', '_')}")
