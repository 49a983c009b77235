"""The model that every builder returns."""

import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_textclf.backend import kernels
from keras_textclf.backend.cluster import alone
from keras_textclf.checks import check_share
from keras_textclf.core.description import Description
from keras_textclf.core.saving import StoredNetwork, read_model
from keras_textclf.core.scope import Scope
from keras_textclf.data.dataset import Dataset
from keras_textclf.data.examples import Examples, as_list
from keras_textclf.data.labels import Label
from keras_textclf.errors import InputError
from keras_textclf.evaluation.calibration import threshold_for_precision
from keras_textclf.export.exporting import export_model
from keras_textclf.files import PathLike
from keras_textclf.layers.adversarial import Perturbation
from keras_textclf.layers.base import layers_of, register
from keras_textclf.layers.pooling import AttentionPooling
from keras_textclf.training.abstention import fit_scope
from keras_textclf.training.adversarial import adversarial_step
from keras_textclf.training.fitting import Fit
from keras_textclf.training.labeled import Labeled
from keras_textclf.training.memory import Memory
from keras_textclf.training.optimizer import RowSparseAdam
from keras_textclf.training.scoring import compiled_metrics, score
from keras_textclf.training.step import sparse_step

#: Under float16, the loss is multiplied by this so that small gradients are not rounded to zero.
_LOSS_SCALE = 128.0
_SAMPLE_TEXTS = 16


@register
class TextClassifier(StoredNetwork):
    """A Functional `keras.Model` that carries its tokenizer and labels, and so takes raw text.

    Get one from a builder, such as `build_textcnn`, or from `load_model`.
    """

    def __init__(
        self, inputs: Any, outputs: Any, description: Description, name: str | None = None
    ) -> None:
        super().__init__(inputs, outputs, description, name)
        self.memory = Memory()

    def adopt(self, examples: Examples | None) -> None:
        """Make `examples` the data that `fit()` trains on, and take over its text columns."""
        self.memory.examples = examples
        if examples and isinstance(source := examples.source, Dataset):
            self.description.text_columns = list(source.text_columns)
            self.description.text_joiner = source.text_joiner

    def sample_texts(self) -> list[str]:
        """A few of the training texts, if the model still holds them."""
        examples = self.memory.examples
        return next(examples.text_chunks())[:_SAMPLE_TEXTS] if examples else []

    def compile(self, optimizer: Any = None, loss: Any = None, *args: Any, **kwargs: Any) -> None:
        """As in Keras. An optimizer or loss that is left out is the recipe's; with no loss and no
        metrics, the metric is accuracy."""
        recipe = self.recipe
        if optimizer is None:
            is_half = any(layer.compute_dtype == "float16" for layer in self.layers)
            optimizer = RowSparseAdam(
                recipe.learning_rate,
                table_ratio=recipe.table_rate / recipe.learning_rate,
                table_damping=recipe.table_damping,
                average=not recipe.decay,
                loss_scale_factor=_LOSS_SCALE if is_half else None,
            )
        if isinstance(optimizer, RowSparseAdam):  # Keras's wrapper would hide it from `fit`.
            kwargs["auto_scale_loss"] = False
        if loss is None:
            loss = keras.losses.get(self.head.keras_loss(recipe))
            metric = {"class_name": self.head.keras_metric, "config": {"name": "accuracy"}}
            kwargs.setdefault("metrics", [keras.metrics.get(metric)])
        # Batches vary in length, which costs a compilation each wherever XLA is optional.
        if kwargs.get("jit_compile", "auto") == "auto":
            kwargs["jit_compile"] = kernels.static_shapes
        super().compile(optimizer, loss, *args, **kwargs)
        if kernels.static_shapes:
            # On JAX, Keras would stack batches, and `train_on_batch` would take one for a stack.
            self.steps_per_execution = 1

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Whether to use XLA is for the backend that loads the model to say.
        self.compile(**keras.saving.deserialize_keras_object({**config, "jit_compile": "auto"}))
        self.optimizer.build(self.trainable_variables)

    def train_step(self, *arguments: Any) -> Any:
        step = adversarial_step if layers_of(self, Perturbation) else sparse_step
        return kernels.train_step(self, lambda data: step(self, data), *arguments)

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        verbose: Any = "auto",
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        validation_split: float | np.ndarray | None = None,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        *,
        validation_freq: int = 1,
        monitor: str | None = None,
        refit: bool | None = None,
        backup: PathLike | None = None,
    ) -> keras.callbacks.History:
        """Train on texts `x` and labels `y`, on a data set `x`, or on what the builder was given.

        Rows are held out, of a small data set each fold in turn, and training keeps the epoch that
        does best on them, calibrated. The arguments that are not listed here are Keras's.

        Args:
            epochs: Without `monitor`, run this many and keep the last.
            validation_split: The share of rows to hold out, or an array of their positions.
            validation_data: `(texts, labels)` or a data set. Nothing is then held out.
            class_weight: A weight for some labels, by name, or "balanced".
            monitor: The metric that picks the best epoch; by default "val_calibrated_loss".
            refit: Whether to finish on the held-out rows too.
            backup: A file to write after each epoch. The same call goes on from it after a crash.
        """
        if x is None and y is None and (x := self.memory.examples) is None:
            raise InputError("fit needs texts and labels: a loaded model holds no training data.")
        if not self.compiled:
            self.compile()
        if verbose == "auto":
            verbose = 1 if sys.stdout.isatty() or "ipykernel" in sys.modules else 2
        return Fit(
            model=self,
            memory=self.memory,
            batch_size=batch_size,
            epochs=epochs,
            verbose=verbose,
            callbacks=keras.tree.flatten(callbacks or []),
            validation_split=validation_split,
            validation_data=validation_data,
            shuffle=shuffle,
            class_weight=class_weight,
            sample_weight=sample_weight,
            initial_epoch=initial_epoch,
            steps_per_epoch=steps_per_epoch,
            validation_freq=validation_freq,
            monitor=monitor,
            refit=refit,
            backup=backup,
        ).run(x, y)

    def refit(self) -> None:
        """Finish the last `fit` on the rows that it held out too, unless that does harm."""
        finish, self.memory.refit = self.memory.refit, None
        if finish is None:
            raise InputError("refit needs a fit whose held-out rows have not been trained on yet.")
        finish(1)

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        *,
        return_dict: bool = False,
    ) -> Any:
        """The compiled loss and metrics. Labels that the model never saw count as errors."""
        if not self.compiled:
            self.compile()
        data = Labeled.for_scoring(self, x, y, sample_weight)
        if unseen := Counter(label for row in data.unseen for label in row):
            named = ", ".join(f"{label!r} ({rows})" for label, rows in unseen.most_common(20))
            warnings.warn(f"Labels that the model never saw count as errors: {named}", stacklevel=2)
        results = compiled_metrics(self, data, score(self, data).at(self.temperature).probabilities)
        if verbose:
            print(*(f"{k}: {np.mean(v):.4f} -" for k, v in results.items()), end=" ")
            cut = data.corpus.is_cut().mean()
            print(f"{cut:.1%} of the texts cut at max_length={self.max_length}")
        values = list(results.values())
        return results if return_dict else values if len(values) > 1 else values[0]

    def attention(self, text: str) -> list[tuple[str, float]]:
        """Each token of a text and its attention weight, for the models that have such a layer."""
        layers = layers_of(self, AttentionPooling)
        if not layers:
            raise InputError(
                f"A {self.description.architecture} has no attention layer; use explain."
            )
        arrays = self.tokenize([text])
        weights = keras.ops.convert_to_numpy(keras.Model(self.input, layers[0].output[1])(arrays))
        tokens = next(iter(self.featurizers.values())).read_words(text)
        return list(zip(tokens, weights[0].tolist(), strict=False))

    def set_threshold(
        self,
        label: Label,
        value: float | None = None,
        *,
        precision: float | None = None,
        texts: Any = None,
        labels: Any = None,
    ) -> float:
        """Give `label` only from this probability on, or from the lowest that reaches `precision`
        on these texts (by default, the rows that `fit` held out). Returns the threshold."""
        column = self.head.column(label, "label")
        if precision is not None and value is None:
            if texts is not None:
                targets = self.head.encode(as_list(labels, "labels"), strict=False)
                probabilities = self.predict(texts)
                flags = self.head.flags(self.head.harden(targets))
            elif (held := self.memory.held_out) is not None:
                probabilities, flags = held.probabilities, held.flags
            else:
                raise InputError(
                    "A precision needs labelled texts that the model has not learned, and it holds "
                    "none. Give texts and labels, or validation data when training."
                )
            value = threshold_for_precision(probabilities[:, column], flags[:, column], precision)
        elif value is None or precision is not None:
            raise InputError("set_threshold takes a value or a precision, and not both.")
        check_share(value, "value")
        thresholds = self.thresholds.copy()
        thresholds[column] = value
        self.calibration.thresholds.assign(thresholds)
        return value

    def set_abstention(
        self, keep: float = 0.95, *, texts: Any = None, out_of_scope: Any = None
    ) -> None:
        """Answer this share of texts like the training texts, and give the rest no label.

        The choice is stored, holds in every export, and lasts until the next `fit`.

        Args:
            keep: The share to answer. 1 answers every text again.
            texts: In-scope texts that the model has not learned; by default those that `fit` held
                out. They need no labels.
            out_of_scope: Examples of what to refuse. From 20 on, `scope` is tuned to them.
        """
        check_share(keep, "keep")
        if keep == 1:
            self.description.scope = Scope()
            return
        self.description.scope = fit_scope(self, self.memory, keep, texts, out_of_scope)

    def export(
        self, filepath: PathLike, format: str | None = None, *, quantize: bool = False
    ) -> Path:
        """Write an export that takes raw text and gives the label. Returns where it went.

        It is reloaded and compared with this model before it is kept.

        Args:
            filepath: `FILE.onnx`, `FILE.tflite`, or a folder, in which a SavedModel gets the next
                version number.
            format: "onnx", "litert" or "tf_saved_model". The path says as much.
            quantize: Whether an ONNX or TFLite file gets int8 weights.
        """
        return export_model(self, filepath, format, quantize, self.sample_texts())

    def __reduce__(self) -> tuple[Any, ...]:
        with alone(), tempfile.TemporaryDirectory() as folder:
            keras.Model.save(self, path := Path(folder, "model.keras"))
            return _unpickle, (path.read_bytes(),)


def _unpickle(content: bytes) -> TextClassifier:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.keras")).write_bytes(content)
        return load_model(path)


def load_model(path: PathLike) -> TextClassifier:
    """The model in a `.keras` file, whichever backend wrote it. No code in the file is run."""
    model = read_model(path)
    if not isinstance(model, TextClassifier):
        raise InputError(f"{path} holds a {type(model).__name__}, not a TextClassifier.")
    return model
