"""A builder's keyword options as flags, so that a new architecture needs no edit here."""

import types
import typing
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import click

from keras_textclf.cli.options import flag_of
from keras_textclf.models import get_builder, model_names

if TYPE_CHECKING:
    from keras_textclf.models._options import Option

#: Options for integer ids, which no file holds, and `unlabeled`, which commands read from a file.
_NOT_FLAGS = ("vocab_size", "num_classes", "unlabeled")


def builder_options(model: str) -> dict[str, "Option"]:
    """A model's options. This imports Keras."""
    build = get_builder(model)
    from keras_textclf.models._options import options_of

    return options_of(build)


def builder_flags(model: str) -> list[click.Option]:
    """One flag for each option. Its value is None unless given."""
    options = builder_options(model).items()
    return [_flag(name, *option) for name, option in options if name not in _NOT_FLAGS]


def _flag(name: str, hint: Any, default: Any, help: str) -> click.Option:
    if typing.get_origin(hint) in (types.UnionType, typing.Union):
        hint = typing.get_args(hint)[0]
    flag, origin = flag_of(name), typing.get_origin(hint)
    kind: dict[str, Any] = {"type": hint if hint in (int, float) else str}
    if hint is bool:
        on, off = flag, flag_of(f"no_{name}")
        flag, kind, default = f"{on}/{off}", {}, on if default else off
    elif origin is Literal:
        kind = {"type": click.Choice(typing.get_args(hint))}
    elif origin is Sequence:
        kind, default = {"type": _numbers, "metavar": "N,N"}, ",".join(map(str, default)) or "none"
    shown = "" if default is None else f" By default {default}."
    return click.Option([flag], default=None, help=help + shown, **kind)


def _numbers(value: str) -> list[int]:
    try:
        return [] if value in ("", "none") else [int(number) for number in value.split(",")]
    except ValueError:
        raise ValueError(f"{value!r} is not whole numbers joined by commas, or none.") from None


class BuilderCommand(click.Command):
    """A command that also takes the flags of the architecture that its `model` option names."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *ctx.meta.get(__name__, ())]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Keras is imported only when there is a flag that the command does not know by itself.
        try:
            return super().parse_args(ctx, list(args))
        except click.NoSuchOption:
            if (model := self._model(args)) not in model_names():
                raise
        own = {parameter.name for parameter in self.params}
        ctx.meta[__name__] = [flag for flag in builder_flags(model) if flag.name not in own]
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            hint = f"For the options of {model}, run: textclf models {model}"
            raise click.UsageError(f"{error.format_message()} {hint}") from None

    def _model(self, args: list[str]) -> str:
        choice = [parameter for parameter in self.params if parameter.name == "model"]
        probe = click.Command(None, params=choice, add_help_option=False)
        lenient: dict[str, Any] = {"ignore_unknown_options": True, "allow_extra_args": True}
        return probe.make_context(None, list(args), **lenient).params["model"]
