"""The model that every builder returns."""

import sys
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_textclf.backend import kernels
from keras_textclf.data.corpus import Arrays, Corpus
from keras_textclf.data.examples import as_list, as_texts, chunk_slices
from keras_textclf.data.labels import Label
from keras_textclf.errors import InputError
from keras_textclf.evaluation.calibration import probabilities_from, threshold_for_precision
from keras_textclf.evaluation.checks import check_share
from keras_textclf.evaluation.decisions import as_flags
from keras_textclf.evaluation.predictor import Predictor
from keras_textclf.files import PathLike
from keras_textclf.layers.adversarial import Perturbation
from keras_textclf.layers.lookup import register
from keras_textclf.layers.pooling import AttentionPooling
from keras_textclf.parts import Parts
from keras_textclf.saving import SafeSaving
from keras_textclf.text.featurizer import Featurizer, IdFeaturizer
from keras_textclf.text.scanning import token_spans
from keras_textclf.text.words import WordFeaturizer
from keras_textclf.training.adversarial import adversarial_step
from keras_textclf.training.dataset import Labeled
from keras_textclf.training.fitting import Fit
from keras_textclf.training.optimizer import RowSparseAdam
from keras_textclf.training.recipe import Recipe
from keras_textclf.training.scoring import Scored
from keras_textclf.training.step import layers_of, sparse_step
from keras_textclf.views import GraphViews

#: Characters that `predict` featurizes and sorts by length at a time.
_PREDICT_CHARACTERS = 8_000_000


@register
class TextClassifier(SafeSaving, GraphViews, Predictor, keras.Model):
    """A Functional model that carries its tokenizer and labels, and so takes raw text."""

    def __init__(self, inputs: Any, outputs: Any, parts: Parts, name: str | None = None) -> None:
        super().__init__(inputs=inputs, outputs=outputs, name=name or parts.architecture)
        self.parts = parts

    @property
    def label_names(self) -> list[Label]:
        """The labels, in the order of `predict`'s columns."""
        return list(self.parts.labels.names)

    @property
    def multi_label(self) -> bool:
        return self.parts.labels.multi_label

    @property
    def featurizers(self) -> dict[str, Featurizer]:
        return self.parts.featurizers

    @property
    def recipe(self) -> Recipe:
        return self.parts.recipe

    @property
    def max_length(self) -> int:
        return next(iter(self.featurizers.values())).max_length

    @property
    def text_columns(self) -> list[str]:
        """The columns of the training file that made up a text, joined by `text_joiner`."""
        return self.parts.text_columns

    @property
    def text_joiner(self) -> str:
        return self.parts.text_joiner

    @property
    def takes_ids(self) -> bool:
        return any(isinstance(f, IdFeaturizer) for f in self.featurizers.values())

    @property
    def temperature(self) -> float:
        return float(self.head.temperature.numpy())

    @property
    def thresholds(self) -> np.ndarray:
        return self.head.thresholds.numpy()

    def compile(self, optimizer: Any = None, loss: Any = None, *args: Any, **kwargs: Any) -> None:
        """As in Keras. An optimizer or loss that is left out is the recipe's; with no loss and no
        metrics, the metric is accuracy."""
        recipe = self.recipe
        if optimizer is None:
            optimizer = RowSparseAdam(
                recipe.learning_rate,
                table_ratio=recipe.table_rate / recipe.learning_rate,
                table_damping=recipe.table_damping,
                average=not recipe.decay,
                weight_decay=recipe.weight_decay or None,
            )
        if loss is None:
            loss = keras.losses.CategoricalCrossentropy(label_smoothing=recipe.label_smoothing)
            metric = keras.metrics.CategoricalAccuracy("accuracy")
            if self.multi_label:
                loss = keras.losses.BinaryCrossentropy()
                metric = keras.metrics.BinaryAccuracy("accuracy")
            kwargs.setdefault("metrics", [metric])
        # Batches vary in length, which costs a compilation each wherever XLA is optional.
        if kwargs.get("jit_compile", "auto") == "auto":
            kwargs["jit_compile"] = kernels.static_shapes
        super().compile(optimizer, loss, *args, **kwargs)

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

        Some rows are held out, and training keeps the epoch with the best `monitor`
        ("val_calibrated_loss"). With `epochs` alone it runs that many and keeps the last.
        `validation_split` is a share, or an array of the positions to hold out.
        `refit` says whether to finish on the held-out rows too. `backup` names a file that is
        written after each epoch, from which the same call goes on after a crash.
        """
        if x is None and y is None and (x := self.parts.examples) is None:
            raise InputError("fit needs texts and labels: a loaded model holds no training data.")
        if not self.compiled:
            self.compile()
        if verbose == "auto":
            verbose = 1 if sys.stdout.isatty() or "ipykernel" in sys.modules else 2
        return Fit(
            self,
            batch_size,
            epochs,
            verbose,
            keras.tree.flatten(callbacks or []),
            validation_split,
            validation_data,
            shuffle,
            class_weight,
            sample_weight,
            initial_epoch,
            steps_per_epoch,
            validation_freq,
            monitor,
            refit,
            backup,
        ).run(x, y)

    def refit(self) -> None:
        """Finish the last `fit` on the rows that it held out too. The calibration is kept."""
        finish, self.parts.refit = self.parts.refit, None
        if finish is None:
            raise InputError("refit needs a fit whose held-out rows have not been trained on yet.")
        finish()

    def as_inputs(self, arrays: Mapping[str, Any]) -> Arrays:
        if set(arrays) != set(self.input):
            raise InputError(f"x is a dict, so it must hold tokenize's arrays: {list(self.input)}.")
        return {name: np.asarray(arrays[name], np.int32) for name in self.input}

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
        data = Labeled.read(self, x, y, sample_weight, strict=False)
        if unseen := Counter(label for row in data.unseen for label in row):
            named = ", ".join(f"{label!r} ({rows})" for label, rows in unseen.most_common(20))
            warnings.warn(f"Labels that the model never saw count as errors: {named}", stacklevel=2)
        results = Scored(self, data).compiled_metrics()
        if verbose:
            print(*(f"{k}: {np.mean(v):.4f} -" for k, v in results.items()), end=" ")
            print(f"{data.corpus.share_cut():.1%} of the texts cut at max_length={self.max_length}")
        values = list(results.values())
        return results if return_dict else values if len(values) > 1 else values[0]

    def tokenize(self, texts: Any) -> Arrays:
        """The padded arrays that the graph and `encoder` take."""
        texts = as_texts(texts, ids=self.takes_ids)
        corpus = Corpus.of(self.featurizers, texts or [[] if self.takes_ids else ""])
        return corpus.arrays(np.arange(len(texts)))

    def predict(self, x: Any, batch_size: int | None = None, verbose: Any = 0) -> np.ndarray:
        """Probabilities, float32 [texts, labels], for texts or for `tokenize`'s arrays.

        Batches are sized by length; `batch_size` only caps them.
        """
        runner = self.runner()
        if isinstance(x, Mapping):
            logits = [runner.function(self.as_inputs(x))]
        else:
            texts = as_texts(getattr(x, "texts", x), ids=self.takes_ids)
            runner = runner._replace(rows=batch_size or runner.rows)
            logits = [
                Corpus.of(self.featurizers, texts[rows]).map(runner)
                for rows in chunk_slices(texts, _PREDICT_CHARACTERS)
            ] or [np.zeros((0, len(self.parts.labels.names)), np.float32)]
        scaled = np.concatenate(logits) / np.float32(self.temperature)
        return probabilities_from(scaled, self.multi_label)

    def attention(self, text: str) -> list[tuple[str, float]]:
        """Each token of a text and its attention weight, for the models that have such a layer."""
        layers = layers_of(self, AttentionPooling)
        if not layers:
            raise InputError(f"A {self.parts.architecture} has no attention layer; use explain.")
        arrays = self.tokenize([text])
        weights = keras.ops.convert_to_numpy(keras.Model(self.input, layers[0].output[1])(arrays))
        tokens = [text[start:end] for start, end in token_spans(text)]
        words = self.featurizers.get("words")
        if isinstance(words, WordFeaturizer) and words.join_chinese:
            tokens = np.take(words.words, arrays["words"][0][: len(tokens)]).tolist()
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
        column = self.parts.labels.column(label, "label")
        if precision is not None and value is None:
            scored = self.parts.held_out
            if texts is not None:
                targets = self.parts.labels.encode(as_list(labels, "labels"), strict=False)
                scored = self.predict(texts), self.parts.labels.harden(targets)
            if scored is None:
                raise InputError("set_threshold needs texts and labels: no rows are held out.")
            positive = as_flags(scored[1], len(self.label_names))[:, column]
            value = threshold_for_precision(scored[0][:, column], positive, precision)
        elif value is None or precision is not None:
            raise InputError("set_threshold takes a value or a precision, and not both.")
        check_share(value, "value")
        thresholds = self.thresholds.copy()
        thresholds[column] = value
        self.head.thresholds.assign(thresholds)
        return value

    def export(
        self, filepath: PathLike, format: str | None = None, *, quantize: bool = False
    ) -> Path:
        """Write a SavedModel or, with `format="litert"` or a `.tflite` path, a TFLite file.

        It is reloaded and compared with this model before it is kept. Returns where it went.
        """
        from keras_textclf.export.exporting import export_model

        return export_model(self, filepath, format, quantize)

    def get_config(self) -> dict[str, Any]:
        graph = keras.Model(self.input, self.output, name=self.name).get_config()
        return {**self.parts.get_config(), "graph": graph}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "TextClassifier":
        parts = Parts.from_config(config)
        graph = keras.Model.from_config(config["graph"], custom_objects)
        return cls(graph.input, graph.output, parts, graph.name)
