"""Going on from an earlier model, with new words and new labels."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.data.examples import Examples
from keras_textclf.data.labels import Label, find_labels
from keras_textclf.heads import Head
from keras_textclf.text.featurizer import LearnedFeaturizer
from keras_textclf.transform.surgery import reshaped


def retrain(
    model: TextClassifier, texts: Any, labels: Any = None, **fit_options: Any
) -> TextClassifier:
    """A new model that starts from `model` and is fitted on these texts; `model` is untouched.

    New words and labels are added, and the old labels keep their columns. A label with no row
    here fades as the others are learned, which a warning says.
    """
    examples = Examples(texts, labels, model.takes_ids, model.text_columns)
    examples.refuse_measurements()
    new = extended(model, examples)
    if absent := _absent(new.head, examples):
        named = ", ".join(map(repr, absent[:10])) + (", ..." if len(absent) > 10 else "")
        warnings.warn(
            f"The new data has no rows for {len(absent)} of the model's labels: {named}. They keep "
            "their columns but will be given less often, or never. Add earlier rows to keep them.",
            stacklevel=2,
        )
    new.fit(**fit_options)
    return new


def extended(model: TextClassifier, examples: Examples) -> TextClassifier:
    """A copy with room for the words and labels of `examples`, which `fit()` then trains on."""
    old = model.head
    unseen = {x for _, given in examples.blocks() for row in old.unseen(given) for x in row}
    added = [x for x in find_labels([[*old.names, *unseen]])[0] if old.find(x) < 0]
    vocabularies = {
        name: (featurizer.grown(examples.text_chunks), np.arange(featurizer.size))
        for name, featurizer in model.featurizers.items()
        if isinstance(featurizer, LearnedFeaturizer)
    }
    new = reshaped(model, vocabularies, dataclasses.replace(old, names=[*old.names, *added]))
    new.memory.embedding_coverage = None
    new.adopt(examples)
    return new


def _absent(head: Head, examples: Examples) -> list[Label]:
    counts = np.sum([head.counts(head.encode(labels)) for _, labels in examples.blocks()], axis=0)
    return [name for name, count in zip(head.names, counts, strict=True) if not count]
