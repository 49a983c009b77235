"""fastText (Joulin et al. 2017): a weighted average of feature vectors, then a linear layer."""

from collections.abc import Sequence
from typing import Any, Unpack

import keras
import numpy as np

from keras_textclf.backend import Tensor
from keras_textclf.classifier import TextClassifier
from keras_textclf.core.recipe import Recipe
from keras_textclf.layers.bag import FeatureWeights, WeightedBag
from keras_textclf.layers.blocks import drop, mean_over_time
from keras_textclf.layers.lookup import Table
from keras_textclf.layers.seeds import initializer
from keras_textclf.models._options import WordOptions, builder
from keras_textclf.models._task import PRETRAINED_SCALE, Task
from keras_textclf.text.ngrams import BagFeaturizer, NgramFeaturizer, SubwordFeaturizer

RECIPE = Recipe(
    batch_size=512,
    learning_rate=1e-3,
    table_rate=0.3,
    table_damping=0.1,
    label_power=0.0,
    margin=2.0,
    patience=1,
    least_gain=0.1,
    predict_tokens=65_536,
)


@builder
def build_fasttext(
    texts: Any = None,
    labels: Any = None,
    *,
    ngrams: int = 2,
    stems: Sequence[int] = (4,),
    subwords: Sequence[int] = (),
    dropout: float = 0.0,
    **options: Unpack[WordOptions],
) -> TextClassifier:
    """A fastText: the mean of a text's features, the rarer the weightier. It trains in seconds.

    The mean of any pretrained `embeddings` stands beside that of these features.

    Args:
        ngrams: The longest run of words that is a feature.
        stems: For each of these lengths, a word's first letters are a feature.
        subwords: For each of these lengths, every run of characters is a feature.

    Example:
        model = ktc.build_fasttext(texts, labels, subwords=(3, 4, 5))
        model.fit()
        model.classify(["I was charged twice"])
    """
    task = Task("fasttext", texts, labels, options)
    dim = options.get("embedding_dim") or int(np.clip(len(task.head.names), 4, 128))
    start = initializer("orthogonal")
    if task.takes_ids:
        vector = mean_over_time(task.words(default_dim=64))
        return task.classifier(drop(dropout)(vector), RECIPE, start)
    featurizer = NgramFeaturizer.learn(task.chunks, task.max_length, [ngrams, *stems])
    vector = _bag(task, "ngrams", featurizer, dim)
    if subwords:
        characters = task.max_length and 8 * task.max_length
        pieces = SubwordFeaturizer.learn(task.chunks, characters, list(subwords))
        vector = keras.layers.add([vector, _bag(task, "subwords", pieces, dim)])
    if options.get("embeddings") is None:
        return task.classifier(drop(dropout)(vector), RECIPE, start)

    mean = mean_over_time(task.words(default_dim=64, mode="static"))
    vector = keras.layers.concatenate([vector, keras.layers.Rescaling(1 / PRETRAINED_SCALE)(mean)])
    model = task.classifier(drop(dropout)(vector), RECIPE, "zeros")
    # Random weights on the pretrained vectors would be noise for the bag to undo.
    on_bag = start((dim, len(task.head.names)))
    model.logits_layer.kernel.assign(keras.ops.pad(on_bag, [(0, mean.shape[-1]), (0, 0)]))
    return model


def _bag(task: Task, name: str, featurizer: BagFeaturizer, dim: int) -> Tensor:
    vectors = Table(featurizer.size, dim, name=f"{name}_embedding")
    rarity = FeatureWeights(featurizer.size, 1, trainable=False, name=f"{name}_weights")
    features, weights = task.lookup(name, featurizer, vectors, rarity)
    rarity.set_counts(featurizer.counts)
    bag = WeightedBag(missing_weight=float(np.log(1 + featurizer.counts.max())))
    return bag(features.vectors, weights.vectors, features.indices, task.inputs[name])
