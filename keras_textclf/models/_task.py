"""The part of building a model that all architectures share: its inputs and its head."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np

from keras_textclf.backend import Tensor
from keras_textclf.classifier import TextClassifier
from keras_textclf.data.examples import Examples, as_texts, chunk_slices
from keras_textclf.data.labels import LabelSet
from keras_textclf.errors import InputError
from keras_textclf.layers.lookup import Distinct, Table, Words
from keras_textclf.layers.probabilities import Probabilities
from keras_textclf.parts import Parts
from keras_textclf.pretrained.embeddings import pretrained_words
from keras_textclf.text.featurizer import Featurizer, IdFeaturizer
from keras_textclf.text.words import WordFeaturizer
from keras_textclf.training.recipe import Recipe

#: The deviation of random word vectors at the start, and of pretrained ones once scaled.
RANDOM_SCALE, PRETRAINED_SCALE = 0.02, 0.1


class Task:
    """The data that a builder was given, and the inputs that it has declared so far."""

    def __init__(self, name: str, texts: Any, labels: Any, options: Mapping[str, Any]) -> None:
        self.name, self.options = name, options
        self.max_length: int | None = options.get("max_length")
        self.seed: int = int(options.get("seed", 0))
        self.featurizers: dict[str, Featurizer] = {}
        self.inputs: dict[str, Tensor] = {}
        self.examples: Examples | None = None
        self.coverage: float | None = None
        self.takes_ids = bool(options.get("vocab_size") or options.get("num_classes"))
        unlabeled = options.get("unlabeled")
        self.unlabeled = (
            [] if unlabeled is None else as_texts(unlabeled, "unlabeled", self.takes_ids)
        )
        if not self.takes_ids:
            self.examples = Examples(texts, labels)
            self.labels = LabelSet.learn(labels for _, labels in self.examples.blocks())
        elif texts is None and options.get("vocab_size") and options.get("num_classes", 0) > 1:
            self.labels = LabelSet(list(range(options["num_classes"])))
        else:
            raise InputError("Give texts and labels, or vocab_size and num_classes (2 or more).")

    def chunks(self) -> Iterator[Sequence[str]]:
        """The texts to learn a vocabulary from."""
        yield from self.examples.text_chunks() if self.examples else ()
        yield from (self.unlabeled[rows] for rows in chunk_slices(self.unlabeled))

    def input(self, name: str, featurizer: Featurizer) -> Tensor:
        self.featurizers[name] = featurizer
        self.inputs[name] = keras.Input(featurizer.shape, dtype="int32", name=name)
        return self.inputs[name]

    def lookup(self, name: str, featurizer: Featurizer, *tables: Any) -> list[Words]:
        """Declare an input and look it up in each table, given as a layer or (layer, rows)."""
        ids, index, keep = Distinct(name=f"{name}_distinct")(self.input(name, featurizer))
        found = []
        for table in tables:
            table, start = table if isinstance(table, tuple) else (table, None)
            found.append(Words(table(ids), index, keep))
            if start is not None:
                table.table.assign(start)
        return found

    def words(self, default_dim: int, kind: type[Table] = Table, mode: str = "tuned") -> Words:
        """The texts' words as vectors, random or pretrained as the options say."""
        source, dim = self.options.get("embeddings"), self.options.get("embedding_dim")
        featurizer: Any
        if source is None:
            if self.options.get("embeddings_mode", "tuned") != "tuned":
                raise InputError("embeddings_mode needs embeddings= to start from.")
            if self.takes_ids:
                featurizer = IdFeaturizer(self.max_length or 1 << 16, self.options["vocab_size"])
            else:
                featurizer = WordFeaturizer.learn(self.chunks, self.max_length)
            table = kind(featurizer.size, dim or default_dim, RANDOM_SCALE, name="embedding")
            return self.lookup("words", featurizer, table)[0]
        if self.takes_ids:
            raise InputError("embeddings= needs texts: ids do not say which word they stand for.")
        featurizer, vectors, self.coverage = pretrained_words(
            source, self.chunks, self.max_length, dim, self.seed
        )
        vectors *= PRETRAINED_SCALE
        channels = {"static": [False], "tuned": [True], "both": [True, False]}
        tables = [
            (
                kind(len(vectors), vectors.shape[1], RANDOM_SCALE, trainable=tuned, name=name),
                vectors,
            )
            for tuned, name in zip(
                channels[self.options.get("embeddings_mode", mode)],
                ["embedding", "static_embedding"],
                strict=False,
            )
        ]
        first, *others = self.lookup("words", featurizer, *tables)
        if others:
            return first._replace(rows=keras.layers.Concatenate()([first.rows, others[0].rows]))
        return first

    def classifier(
        self, vector: Tensor, recipe: Recipe, initializer: Any = "glorot_uniform"
    ) -> TextClassifier:
        """The compiled model: a linear layer on `vector`, then probabilities."""
        labels = self.labels
        usual = recipe.learning_rate * (min(len(labels.names), 100) / 2) ** recipe.label_power
        if self.coverage is not None and recipe.label_power:
            # Pretrained vectors are worth keeping, so the layers above do more of the learning.
            usual = min(2.5 * usual, max(usual, 3e-3))
            recipe = dataclasses.replace(recipe, table_rate=recipe.table_rate / 10)
        recipe = recipe.at_rate(self.options.get("learning_rate") or usual)
        # Most labels of a multi-label set are absent from most texts; start out knowing that.
        prior = keras.initializers.Constant(
            float(-np.log(len(labels.names) - 1)) * labels.multi_label
        )
        logits = keras.layers.Dense(
            len(labels.names),
            kernel_initializer=initializer,
            bias_initializer=prior,
            dtype="float32",
            name="logits",
        )(vector)
        output = Probabilities(labels.multi_label, name="probabilities")(logits)
        parts = Parts(self.name, self.featurizers, labels, recipe, self.seed)
        parts.adopt(self.examples)
        parts.embedding_coverage = self.coverage
        model = TextClassifier(self.inputs, output, parts)
        model.compile()
        return model
