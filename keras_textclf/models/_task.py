"""The part of building a model that all architectures share: its inputs and its head."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_textclf.backend import Tensor
from keras_textclf.classifier import TextClassifier
from keras_textclf.core.description import Description
from keras_textclf.core.network import add_head
from keras_textclf.core.recipe import Recipe
from keras_textclf.data.examples import Examples, as_texts, in_chunks
from keras_textclf.errors import InputError
from keras_textclf.heads import Head, SingleLabel, head_for
from keras_textclf.layers.blocks import Tokens, concatenate
from keras_textclf.layers.lookup import Distinct, Table
from keras_textclf.layers.seeds import initializer
from keras_textclf.pretrained.embeddings import pretrained_words
from keras_textclf.pretrained.latent import latent_vectors, word_counts
from keras_textclf.text.featurizer import Featurizer, IdFeaturizer
from keras_textclf.text.words import WordFeaturizer

#: The deviation of random word vectors at the start, and of pretrained ones once scaled.
RANDOM_SCALE, PRETRAINED_SCALE = 0.02, 0.1
#: What the vectors that are found in the training texts are multiplied by.
LATENT_SCALE = 0.08
#: Brings word vectors to a size at which an LSTM's gates tell them apart from the first step.
WORD_GAIN = 5.0
#: For each `embeddings_mode`, the name of each table of word vectors and whether it trains.
_CHANNELS = {
    "static": {"embedding": False},
    "tuned": {"embedding": True},
    "both": {"embedding": True, "static_embedding": False},
}


class Lessons(NamedTuple):
    """What a builder takes in place of texts and labels, to be given the head of another model."""

    examples: Examples | None
    head: Head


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
        if options.get("embeddings") is None and options.get("embeddings_mode") in (
            "static",
            "both",
        ):
            raise InputError("embeddings_mode needs embeddings= to start from.")
        self.head: Head
        if isinstance(texts, Lessons):
            self.examples, self.head = texts
        elif not self.takes_ids:
            self.examples = Examples(texts, labels)
            self.examples.refuse_measurements()
            self.head = head_for(self.examples.label_chunks())
        elif texts is None and options.get("vocab_size") and options.get("num_classes", 0) > 1:
            self.head = SingleLabel(list(range(options["num_classes"])))
        else:
            raise InputError("Give texts and labels, or vocab_size and num_classes (2 or more).")

    def chunks(self) -> Iterator[Sequence[str]]:
        """The texts to learn a vocabulary from."""
        yield from self.examples.text_chunks() if self.examples else ()
        yield from in_chunks(self.unlabeled)

    def input(self, name: str, featurizer: Featurizer) -> Tensor:
        self.featurizers[name] = featurizer
        self.inputs[name] = keras.Input(featurizer.shape, dtype="int32", name=name)
        return self.inputs[name]

    def lookup(self, name: str, featurizer: Featurizer, *tables: Table) -> list[Tokens]:
        """Declare an input, and look its ids up in each table."""
        ids, index, mask = Distinct(name=f"{name}_distinct")(self.input(name, featurizer))
        return [Tokens(table(ids), index, mask) for table in tables]

    def words(
        self,
        default_dim: int,
        kind: type[Table] = Table,
        mode: str = "tuned",
        latent_scale: float = LATENT_SCALE,
    ) -> Tokens:
        """The texts' words as vectors, pretrained or found in the texts as the options say."""
        dim = self.options.get("embedding_dim")
        if (source := self.options.get("embeddings")) is not None:
            return self._pretrained_words(source, dim, kind, mode)
        dim = dim or default_dim
        if self.takes_ids:
            ids = IdFeaturizer(self.max_length or 1 << 16, self.options["vocab_size"])
            return self.lookup("words", ids, kind(ids.size, dim, RANDOM_SCALE, name="embedding"))[0]
        featurizer, vectors = self.latent_words(WordFeaturizer, dim, latent_scale)
        return self.lookup("words", featurizer, kind.of(vectors, name="embedding"))[0]

    def latent_words(
        self, reader: type[WordFeaturizer], dim: int, latent_scale: float = LATENT_SCALE
    ) -> tuple[WordFeaturizer, np.ndarray]:
        """The texts' vocabulary, and the starting vectors that are found in them."""
        featurizer, words = reader.learn_with_words(self.chunks, self.max_length)
        counts = (word_counts(featurizer, chunk) for chunk in self.chunks())
        tokens = featurizer.counts.sum()
        vectors = latent_scale * latent_vectors(words, counts, tokens, dim, self.seed)
        noise = np.random.default_rng(self.seed).standard_normal(vectors.shape, np.float32)
        vectors += noise * (RANDOM_SCALE / 2 if vectors.any() else RANDOM_SCALE)
        return featurizer, vectors

    def _pretrained_words(
        self, source: Any, dim: int | None, kind: type[Table], mode: str
    ) -> Tokens:
        if self.takes_ids:
            raise InputError("embeddings= needs texts: ids do not say which word they stand for.")
        featurizer, vectors, self.coverage = pretrained_words(
            source, self.chunks, self.max_length, dim, self.seed
        )
        channels = _CHANNELS[self.options.get("embeddings_mode") or mode]
        tables = [
            kind.of(vectors * PRETRAINED_SCALE, trainable=trains, name=name)
            for name, trains in channels.items()
        ]
        return functools.reduce(concatenate, self.lookup("words", featurizer, *tables))

    def classifier(self, vector: Tensor, recipe: Recipe, start: Any = None) -> TextClassifier:
        """The compiled model: `vector`, then the head, whose kernel `start` initialises."""
        usual = recipe.learning_rate * (min(len(self.head.names), 100) / 2) ** recipe.label_power
        recipe = recipe.at_rate(self.options.get("learning_rate") or usual)
        description = Description(self.name, self.featurizers, self.head, recipe, self.seed)
        output = add_head(vector, self.head, start or initializer())
        model = TextClassifier(self.inputs, output, description)
        model.adopt(self.examples)
        model.memory.embedding_coverage = self.coverage
        model.compile()
        return model
