"""textclf train"""

from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import keras_textclf as ktc
from keras_textclf.cli import options
from keras_textclf.cli.builder_flags import BuilderCommand, builder_options
from keras_textclf.cli.console import progress, say, show
from keras_textclf.cli.fitting import fit_safely
from keras_textclf.cli.inputs import (
    layout_of,
    open_records,
    read_labelled,
    read_more_texts,
    read_several,
)
from keras_textclf.cli.options import COUNT, LabelValue, Share, given, refuse
from keras_textclf.cli.outputs import fail_if_useless, save_model, shrink_to
from keras_textclf.cli.training_result import training_result
from keras_textclf.data.dataset import Dataset
from keras_textclf.data.inspection import few_rows_hint
from keras_textclf.errors import ExportError, InputError
from keras_textclf.files import check_not_input
from keras_textclf.models import get_builder, model_names

if TYPE_CHECKING:
    from keras_textclf.classifier import TextClassifier

DEFAULT_MODEL = "fasttext"
#: The options that go to `fit`, and those that go to `auto_train`. The rest are the builder's.
_FIT = ("epochs", "batch_size", "monitor", "validation_split", "class_weight")
_AUTO = ("time_budget", "pretrained")


@click.command(cls=BuilderCommand)
@click.argument("data_paths", nargs=-1, required=True, metavar="DATA...")
@options.out_option
@click.option(
    "--model",
    type=click.Choice([*model_names(), "auto"]),
    default=DEFAULT_MODEL,
    show_default=True,
    metavar="NAME",
    help="One of `textclf models`, or auto to try several and keep the best.",
)
@click.option("--from", "earlier", metavar="OLD.keras", help="Go on from this model.")
@click.option("--resume", is_flag=True, default=None, help="Go on after a crash or Ctrl-C.")
@click.option("--epochs", type=COUNT, help="By default, until the held-out rows stop improving.")
@click.option("--batch-size", type=COUNT, help="By default, from the model and the data.")
@click.option("--monitor", metavar="METRIC", help="Picks the best epoch, e.g. val_accuracy.")
@click.option("--validation", metavar="FILE", help="Validate on this file, and hold out no rows.")
@click.option("--validation-split", type=Share(max_open=True), help="The share to hold out.")
@click.option(
    "--class-weight",
    type=LabelValue(click.FloatRange(min=0), "balanced"),
    multiple=True,
    metavar="LABEL=WEIGHT",
    help="Repeatable; or the word balanced.",
)
@click.option(
    "--precision",
    type=LabelValue(Share()),
    multiple=True,
    metavar="LABEL=SHARE",
    help="Give a label only where it is this often right. Repeatable.",
)
@click.option(
    "--keep",
    type=Share(min_open=True),
    help="Answer this share of texts like these, and no others.",
)
@options.out_of_scope_option
@click.option(
    "--unlabeled", metavar="FILE", help="More texts, for auto, word2vec or adversarial_lstm."
)
@click.option(
    "--blank-unlabeled",
    is_flag=True,
    default=None,
    help="Rows with no label are such texts. It implies auto.",
)
@click.option("--seed", type=click.IntRange(min=0), help="One seed gives one result. By default 0.")
@click.option(
    "--distributed", is_flag=True, default=None, help="Be one of several JAX processes that train."
)
@options.log_dir_option
@options.max_size_option
@click.option(
    "--time-budget",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="For auto. By default 180.",
)
@click.option("--pretrained", is_flag=True, default=None, help="For auto: it may download BERT.")
@options.reads_labels
@click.pass_context
def train(context: click.Context, /, **values: Any) -> None:
    """Train a classifier on one or more labelled files.

    Each architecture adds flags of its own, such as --embeddings, --max-length or --dropout.
    `textclf models NAME` lists them.
    """
    fit, auto = (given(**{name: values.pop(name) for name in group}) for group in (_FIT, _AUTO))
    own = {field.name: values.pop(field.name) for field in fields(Training) if field.name in values}
    if own["earlier"] and context.get_parameter_source("model") != click.ParameterSource.DEFAULT:
        refuse({"model": own["model"]}, "does not go with --from, which keeps the architecture")
    if (
        own["blank_unlabeled"]
        and context.get_parameter_source("model") == click.ParameterSource.DEFAULT
        and not own["earlier"]
    ):
        own["model"] = "auto"
    Training(fit=fit, auto=auto, builder=given(**values), **own).run()


@dataclass
class Training:
    """One run of the command. The fields are its options."""

    data_paths: tuple[str, ...]
    out: Path
    model: str
    earlier: str | None
    resume: bool | None
    distributed: bool | None
    validation: str | None
    precision: tuple[tuple[str, float], ...]
    blank_unlabeled: bool | None
    keep: float | None
    out_of_scope: str | None
    log_dir: str | None
    max_size: int | None
    reading: dict[str, Any]
    fit: dict[str, Any]
    auto: dict[str, Any]
    builder: dict[str, Any]

    def run(self) -> None:
        self._check_options()
        # Going on from a model may replace it: that is what --from with the same --out asks for.
        check_not_input(
            self.out,
            *self.data_paths,
            self.validation,
            self.out_of_scope,
            self.builder.get("unlabeled"),
        )
        if self.distributed:
            ktc.join_cluster()
        old = ktc.load_model(self.earlier) if self.earlier else None
        data = self._read(old)
        self.builder |= given(unlabeled=self._unlabeled(data))
        held = read_labelled(self.validation, self.reading, data) if self.validation else None
        known = {str(label) for label in [*data.label_counts, *(old.label_names if old else ())]}
        for name, pairs in ("precision", self.precision), ("class-weight", self._weights):
            if unknown := [label for label, _ in pairs if label not in known]:
                raise InputError(f"--{name} names {unknown[0]!r}, not a label in {data.name}.")
        outside = read_more_texts(self.out_of_scope, self.reading, data)
        model = self._search(data) if self.model == "auto" else self._fit(data, held, old)
        try:
            model = self._finish(model, held, outside)
        except (InputError, ExportError) as error:  # Hours of training must not go with it.
            save_model(model, self.out)
            raise InputError(f"{error} The model was saved without that.") from error
        save_model(model, self.out, self.max_size)
        fail_if_useless(model)
        click.echo(training_result(model, self.out))
        is_pretrained = self.auto.get("pretrained") or self.model in ("bert", "elmo")
        if not is_pretrained and (hint := few_rows_hint(data.label_counts)):
            say(hint)

    @property
    def _weights(self) -> list[tuple[str, float]]:
        return [pair for pair in self.fit.get("class_weight", ()) if pair != "balanced"]

    def _check_options(self) -> None:
        """Refuse, before any work, an option that would be ignored or would fail at the end."""
        if self.model == "auto":
            names = ("resume", "distributed", "validation", "log_dir")
            unused = {name: getattr(self, name) for name in names} | self.fit | self.builder
            refuse(unused | {"seed": None, "unlabeled": None}, "does not go with --model auto")
        else:
            refuse(self.auto, "needs --model auto")
        if self.distributed:
            refuse({"max_size": self.max_size}, "does not go with --distributed; give it to export")
        if self.earlier:
            refuse(
                self.builder | {"blank_unlabeled": self.blank_unlabeled},
                "does not go with --from, which keeps the model's settings",
            )
        has_pile = "unlabeled" in self.builder or self.blank_unlabeled
        if has_pile and self.model != "auto" and "unlabeled" not in builder_options(self.model):
            raise click.UsageError(f"{self.model} has no use for --unlabeled.")
        if self.keep is None:
            refuse({"out_of_scope": self.out_of_scope}, "needs --keep")
        if self.validation:
            refuse({"validation_split": self.fit.get("validation_split")}, "excludes --validation")
        if self.fit.get("validation_split") == 0:
            unmet = {
                "precision": self.precision,
                "keep": self.keep,
                "monitor": self.fit.get("monitor"),
            }
            refuse(unmet, "needs held-out rows, and --validation-split is 0")
        if self._weights and "balanced" in self.fit["class_weight"]:
            raise click.UsageError("--class-weight takes weights or balanced, and not both.")

    def _search(self, data: Dataset) -> "TextClassifier":
        with progress():
            model, board = ktc.auto_train(data, max_size=self.max_size, **self.auto, **self.builder)
        show(board)
        return model

    def _fit(
        self, data: Dataset, held: Dataset | None, old: "TextClassifier | None"
    ) -> "TextClassifier":
        settings = {**self.fit, "validation_data": held}
        if "class_weight" in settings:
            settings["class_weight"] = dict(self._weights) or "balanced"
        fit = self._build(data).fit if old is None else partial(ktc.retrain, old, data)
        return fit_safely(
            partial(fit, **settings), self.out, self.resume, self.log_dir, "epochs" not in self.fit
        )

    def _read(self, old: "TextClassifier | None") -> Dataset:
        reading = self.reading | given(skip_incomplete=self.blank_unlabeled)
        try:
            return read_several(self.data_paths, reading, old)
        except InputError as error:
            if "has no label" not in str(error):
                raise
            raise InputError(f"{error} To learn from them too, pass --blank-unlabeled.") from None

    def _unlabeled(self, data: Dataset) -> list[str] | None:
        texts = read_more_texts(self.builder.get("unlabeled"), self.reading, data)
        if not self.blank_unlabeled:
            return texts
        labelled = set(data.texts)
        rows = open_records(self.data_paths[0], layout_of(self.reading), data)
        return [*(texts or ()), *(row.text for row in rows if row.text not in labelled)]

    def _build(self, data: Dataset) -> "TextClassifier":
        with progress():
            return get_builder(self.model)(data, **self.builder)

    def _finish(
        self, model: "TextClassifier", held: Dataset | None, outside: list[str] | None
    ) -> "TextClassifier":
        for label, precision in self.precision:
            threshold = model.set_threshold(label, precision=precision)
            say(f"The threshold of {label} is {threshold:.4f}, for {precision:.1%} precision.")
        if self.keep is not None:
            model.set_abstention(self.keep, out_of_scope=outside)
        # The search has kept to the size itself, but thresholds and abstention add to the file.
        if self.max_size and (self.model != "auto" or self.precision or self.keep is not None):
            return shrink_to(model, self.max_size, held).model
        return model
