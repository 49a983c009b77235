"""The options that builders share, and the checking and describing of every builder's options."""

import difflib
import functools
import inspect
import numbers
import re
import textwrap
import types
import typing
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypedDict

from keras_textclf.errors import InputError
from keras_textclf.layers.seeds import seeded
from keras_textclf.threads import claim_runtime


class Options(TypedDict, total=False):
    """
    Args:
        max_length: The tokens, or for CharCNN the characters, that are read from the start of a
            text. By default there is a generous limit, past which both ends are read.
        seed: One seed gives one result.
        learning_rate: Adam's rate; that of the embeddings follows in proportion. By default it
            depends on the number of labels.
    """

    max_length: int | None
    seed: int
    learning_rate: float | None


class WordOptions(Options, total=False):
    """
    Args:
        embedding_dim: The width of the word vectors.
        embeddings: Pretrained word vectors: a file, a gensim object, "word2vec" to train them on
            the texts, or an encoder as "hf://NAME".
        embeddings_mode: Whether `embeddings` stay fixed, are fine-tuned, or both side by side. By
            default they are tuned, but for fastText static.
        unlabeled: More texts, for "word2vec" and for virtual adversarial training.
        vocab_size: With `num_classes` and no texts, for a model that is fed integer ids.
        num_classes: The number of labels of a model that is fed ids.
    """

    embedding_dim: int | None
    embeddings: Any
    embeddings_mode: Literal["static", "tuned", "both"] | None
    unlabeled: Iterable[str] | None
    vocab_size: int | None
    num_classes: int | None


_SHARED_DEFAULTS = {"seed": 0}
#: What these mean is the same for every builder that has them.
_COMMON_HELP = """
Args:
    texts: Strings or lists of tokens; or, without `labels`, a data set or a frame.
    labels: A label for each text, or a list of labels for each, or a 0/1 matrix.
    dropout: The share of the last layers' values that training drops.
    embedding_dropout: The same for the word vectors.
"""


class Option(NamedTuple):
    type: Any
    default: Any
    help: str


def _explained(docstring: str | None) -> dict[str, str]:
    """The entries of a docstring's Args section."""
    section = inspect.cleandoc(docstring or "").partition("Args:\n")[2].partition("\n\n")[0]
    entries = re.findall(r"^(\w+): (.*(?:\n .*)*)", textwrap.dedent(section), re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in entries}


def options_of(build: Callable[..., Any]) -> dict[str, Option]:
    """Each of a builder's keyword options, the shared ones included."""
    build = inspect.unwrap(build)
    hints, found = typing.get_type_hints(build), {}
    helps: dict[str, str] = {}
    for docstring in _COMMON_HELP, Options.__doc__, WordOptions.__doc__, build.__doc__:
        helps |= _explained(docstring)
    for name, parameter in inspect.signature(build).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY:
            found[name] = Option(hints[name], parameter.default, helps.get(name, ""))
        elif parameter.kind is parameter.VAR_KEYWORD:
            for shared, hint in typing.get_type_hints(typing.get_args(hints[name])[0]).items():
                found[shared] = Option(hint, _SHARED_DEFAULTS.get(shared), helps[shared])
    return found


def summary_of(build: Callable[..., Any]) -> str:
    """What a builder's docstring says before its options."""
    return (inspect.getdoc(build) or "").partition("\n\nArgs:")[0]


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
    if hint is float and name == "learning_rate":
        return None if number and value > 0 else "a number above 0"
    if hint is float:
        return None if number and value >= 0 else "a number, 0 or more"
    return "True or False" if hint is bool and not isinstance(value, bool) else None


def builder[**Arguments, Model](
    build: Callable[Arguments, Model],
) -> Callable[Arguments, Model]:
    """Check a builder's options, show them all to `help`, and make its weights depend on `seed`."""
    known = options_of(build)

    @functools.wraps(build)
    def checked(*args: Arguments.args, **options: Arguments.kwargs) -> Model:
        for name, value in options.items():
            if name in ("texts", "labels"):
                continue
            if name not in known:
                close = difflib.get_close_matches(name, known, n=1)
                hint = f"Did you mean {close[0]!r}?" if close else f"It has: {', '.join(known)}."
                raise TypeError(f"{build.__name__} has no option {name!r}. {hint}")
            if problem := _problem(name, value, known[name].type):
                raise InputError(f"{name} is {value!r}; it must be {problem}.")
        claim_runtime()
        with seeded(int(options.get("seed", 0))):  # type: ignore[call-overload]
            return build(*args, **options)

    checked.__doc__ = _docstring(build, known)
    checked.__signature__ = _signature(build, known)  # type: ignore[attr-defined]
    return checked


def _signature(build: Callable[..., Any], known: dict[str, Option]) -> inspect.Signature:
    signature, keyword = inspect.signature(build), inspect.Parameter.KEYWORD_ONLY
    data = [signature.parameters[name] for name in ("texts", "labels")]
    options = [
        inspect.Parameter(name, keyword, default=option.default, annotation=option.type)
        for name, option in known.items()
    ]
    return signature.replace(parameters=[*data, *options])


def _docstring(build: Callable[..., Any], known: dict[str, Option]) -> str:
    common = _explained(_COMMON_HELP)
    helps = {name: common[name] for name in ("texts", "labels")}
    helps |= {name: option.help for name, option in known.items()}
    entries = [
        textwrap.fill(f"{name}: {text}", 92, initial_indent=" " * 4, subsequent_indent=" " * 8)
        for name, text in helps.items()
    ]
    example = (inspect.getdoc(build) or "").partition("\n\nExample:")[2]
    return "\n".join([summary_of(build), "", "Args:", *entries, "", f"Example:{example}"])
