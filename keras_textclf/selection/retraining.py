"""Going on from an earlier model, with new words and new labels."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.data.examples import Examples
from keras_textclf.data.labels import Label, LabelSet
from keras_textclf.data.splits import label_counts
from keras_textclf.selection.surgery import reshaped
from keras_textclf.text.arrays import NUMPY
from keras_textclf.text.featurizer import KeyedFeaturizer


def retrain(
    model: TextClassifier, texts: Any, labels: Any = None, **fit_options: Any
) -> TextClassifier:
    """A new model that starts from `model` and is fitted on these texts; `model` is untouched.

    New words and labels are added, and the old labels keep their columns. A label with no row
    here fades as the others are learned, which a warning says.
    """
    examples = Examples(texts, labels, model.takes_ids)
    new = extended(model, examples)
    if absent := _absent(new.parts.labels, examples):
        warnings.warn(
            f"The new data has no rows for {len(absent)} of the model's labels: "
            f"{', '.join(map(repr, absent[:10]))}{', ...' * (len(absent) > 10)}. They keep their "
            "columns but will be given less often, or never. Add earlier rows to keep them.",
            stacklevel=2,
        )
    new.fit(**fit_options)
    return new


def extended(model: TextClassifier, examples: Examples) -> TextClassifier:
    """A copy with room for the words and labels of `examples`, which `fit()` then trains on."""
    old = model.parts.labels
    unseen = {x for _, given in examples.blocks() for row in old.unseen(given) for x in row}
    added = [x for x in LabelSet.learn([[*old.names, *unseen]]).names if old.find(x) < 0]
    vocabularies = {
        name: (_grown(featurizer, examples), np.arange(featurizer.size))
        for name, featurizer in model.featurizers.items()
        if isinstance(featurizer, KeyedFeaturizer)
    }
    new = reshaped(model, vocabularies, LabelSet([*old.names, *added], old.multi_label))
    new.parts.embedding_coverage = None
    new.parts.adopt(examples)
    return new


def _grown(featurizer: KeyedFeaturizer, examples: Examples) -> KeyedFeaturizer:
    """With the new texts' keys after its own, and the counts of both."""
    fresh = featurizer.relearn(examples.text_chunks)
    grown = featurizer.extend(fresh)
    counts = grown.counts.copy()
    counts[: featurizer.size] += fresh.counts[fresh.index.find(NUMPY, featurizer.keys, 0)]
    return dataclasses.replace(grown, counts=counts)


def _absent(labels: LabelSet, examples: Examples) -> list[Label]:
    targets = [labels.harden(labels.encode(given)) for _, given in examples.blocks()]
    counts = label_counts(np.concatenate(targets), len(labels.names))
    return [name for name, count in zip(labels.names, counts, strict=True) if not count]
