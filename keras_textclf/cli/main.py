"""The entry point: the commands, and how each kind of failure ends."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence

import click

from keras_textclf import __version__
from keras_textclf.allocator import take_over_allocators
from keras_textclf.cli import console
from keras_textclf.cli.audit import audit
from keras_textclf.cli.compare import compare
from keras_textclf.cli.demo import demo
from keras_textclf.cli.distill import distill
from keras_textclf.cli.evaluate import evaluate
from keras_textclf.cli.explain import explain
from keras_textclf.cli.export import export
from keras_textclf.cli.inspect import inspect
from keras_textclf.cli.models import models
from keras_textclf.cli.predict import predict
from keras_textclf.cli.pretrain_elmo import pretrain_elmo
from keras_textclf.cli.suggest import suggest
from keras_textclf.cli.train import train
from keras_textclf.errors import ExportError, InputError, TrainingError

#: What a shell reports for a program that SIGINT or SIGPIPE ended.
INTERRUPTED, PIPE_CLOSED = 130, 141


@click.group(
    commands=[
        demo,
        inspect,
        train,
        evaluate,
        predict,
        explain,
        export,
        models,
        compare,
        distill,
        audit,
        suggest,
        pretrain_elmo,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def textclf() -> None:
    """Train a text classifier, and run it on raw text in Python, TF Serving or TFLite."""


def run(arguments: Sequence[str]) -> int:
    """Run one command in this process and return its exit status."""
    try:
        with warnings.catch_warnings(), textclf.make_context("textclf", [*arguments]) as context:
            console.show_own_warnings()
            textclf.invoke(context)
            sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        console.say_error(error.format_message())
        return error.exit_code
    except KeyboardInterrupt as interrupt:
        console.say(f"\nInterrupted. {interrupt}".rstrip())
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    except (InputError, TrainingError, ExportError, OSError, ImportError, MemoryError) as error:
        if console.debugging():
            raise
        console.say_error(_describe(error))
        return 1
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"Out of memory. {error}" if isinstance(error, MemoryError) else str(error)


def main() -> None:
    console.take_over_streams()
    take_over_allocators()
    gc.set_threshold(50_000)  # By default, a file's rows are searched for cycles over and over.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # As Ctrl-C.
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:  # Python would try again on its way out, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # Else Python spends a second on its way out, freeing a backend's objects.
    sys.exit(status)
