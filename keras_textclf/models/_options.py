"""The options that builders share, and the checking of every builder's options."""

import difflib
import functools
import inspect
import numbers
import random
import types
import typing
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, ParamSpec, TypedDict, TypeVar

from keras_textclf.errors import InputError

_Arguments = ParamSpec("_Arguments")
_Model = TypeVar("_Model")


class Options(TypedDict, total=False):
    #: Tokens (for CharCNN, characters) that are read of a text. By default, from the data.
    max_length: int | None
    seed: int
    learning_rate: float | None


class WordOptions(Options, total=False):
    embedding_dim: int | None
    #: A vector file, gensim vectors, "word2vec", or an encoder as "hf://...".
    embeddings: Any
    #: Whether pretrained vectors stay fixed, are fine-tuned, or both, side by side.
    embeddings_mode: Literal["static", "tuned", "both"]
    #: More texts, for "word2vec" and for virtual adversarial training.
    unlabeled: Iterable[str] | None
    #: In place of texts and labels, for a model that is fed integer ids.
    vocab_size: int | None
    num_classes: int | None


def option_types(build: Callable[..., Any]) -> dict[str, Any]:
    """The type of each of a builder's keyword options, the shared ones included."""
    hints, found = typing.get_type_hints(build), {}
    for name, parameter in inspect.signature(build).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY:
            found[name] = hints[name]
        elif parameter.kind is parameter.VAR_KEYWORD:
            found.update(typing.get_type_hints(typing.get_args(hints[name])[0]))
    return found


def _problem(name: str, value: Any, hint: Any) -> str | None:
    """What `value` must be, if it is not that."""
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        problems = [_problem(name, value, one) for one in inner if one is not type(None)]
        return problems[0] if all(problems) and value is not None else None
    if origin is Literal:
        return None if value in inner else "one of " + ", ".join(map(repr, inner))
    if origin is Sequence:
        fine = isinstance(value, Sequence) and not any(_problem(name, v, inner[0]) for v in value)
        return None if fine else "a list of whole numbers, 1 or more"
    number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if hint is int:
        least = 0 if name == "seed" else 1
        fine = number and isinstance(value, numbers.Integral) and int(value) >= least
        return None if fine else f"a whole number, {least} or more"
    if hint is float and "dropout" in name:
        return None if number and 0 <= value < 1 else "a number from 0 to below 1"
    if hint is float:
        return None if number and value >= 0 else "a number, 0 or more"
    return "True or False" if hint is bool and not isinstance(value, bool) else None


def builder(build: Callable[_Arguments, _Model]) -> Callable[_Arguments, _Model]:
    """Check a builder's options, and make its initial weights depend on `seed` alone."""

    @functools.wraps(build)
    def checked(*args: _Arguments.args, **options: _Arguments.kwargs) -> _Model:
        known = {**option_types(build), "texts": Any, "labels": Any}
        for name, value in options.items():
            if name not in known:
                close = difflib.get_close_matches(name, known, n=1)
                hint = f"Did you mean {close[0]!r}?" if close else f"It has: {', '.join(known)}."
                raise TypeError(f"{build.__name__} has no option {name!r}. {hint}")
            if problem := _problem(name, value, known[name]):
                raise InputError(f"{name} is {value!r}; it must be {problem}.")
        # Keras seeds each unseeded layer from this generator. The caller's state is put back.
        state = random.getstate()
        random.seed(int(options.get("seed", 0)))  # type: ignore[call-overload]
        try:
            return build(*args, **options)
        finally:
            random.setstate(state)

    return checked
