"""textclf models"""

import ast
from importlib.resources import files

import click

from keras_textclf.cli.builder_flags import builder_flags
from keras_textclf.evaluation.terminal import format_table
from keras_textclf.models import get_builder, model_names


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*model_names(), "all"]), metavar="[NAME]...")
@click.pass_context
def models(context: click.Context, names: tuple[str, ...]) -> None:
    """List the architectures, or the options of some.

    With one or more NAMEs, or with "all", print the flags that train takes for each.
    """
    if not names:
        click.echo(format_table([(name, _title(name)) for name in model_names()], left=2))
        click.echo("\nFor a model's options and their defaults, run: textclf models NAME")
    for name in model_names() if "all" in names else names:
        flags = builder_flags(name)
        from keras_textclf.models._options import summary_of

        page = context.make_formatter()
        page.write(f"{name}: {_title(name)}\n\n{summary_of(get_builder(name))}\n")
        with page.section("Options"):
            page.write_dl([line for flag in flags if (line := flag.get_help_record(context))])
        click.echo(page.getvalue())


def _title(name: str) -> str:
    """The first line of the architecture's docstring, read without importing it and Keras."""
    source = (files("keras_textclf.models") / f"{name}.py").read_text(encoding="utf-8")
    return (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]
