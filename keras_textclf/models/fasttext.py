"""fastText (Joulin et al. 2017): a weighted average of feature vectors, then a linear layer."""

from collections.abc import Sequence
from typing import Any, Unpack

import keras
import numpy as np

from keras_textclf.backend import Tensor
from keras_textclf.classifier import TextClassifier
from keras_textclf.layers.bag import FeatureWeights, WeightedBag
from keras_textclf.layers.lookup import Expand, Table
from keras_textclf.layers.pooling import MeanOverTime
from keras_textclf.models._options import WordOptions, builder
from keras_textclf.models._task import PRETRAINED_SCALE, Task
from keras_textclf.text.ngrams import BagFeaturizer, NgramFeaturizer, SubwordFeaturizer
from keras_textclf.training.recipe import Recipe

RECIPE = Recipe(
    batch_size=512,
    learning_rate=1e-3,
    table_rate=0.3,
    table_damping=0.1,
    label_power=0.0,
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
    """Words, runs of up to `ngrams` words, and each word's first letters (`stems`).

    `subwords=(3, 4, 5)` adds runs of that many characters. Pretrained `embeddings` are averaged
    beside these features, and are static by default.
    """
    task = Task("fasttext", texts, labels, options)
    dim = options.get("embedding_dim") or int(np.clip(len(task.labels.names), 4, 128))
    vectors = []
    if not task.takes_ids:
        featurizer = NgramFeaturizer.learn(task.chunks, task.max_length, [ngrams, *stems])
        vectors.append(_bag(task, "ngrams", featurizer, dim))
    if subwords and not task.takes_ids:
        characters = task.max_length and 8 * task.max_length
        pieces = SubwordFeaturizer.learn(task.chunks, characters, list(subwords))
        vectors = [keras.layers.Add()([*vectors, _bag(task, "subwords", pieces, dim)])]
    if task.takes_ids or options.get("embeddings") is not None or "embeddings_mode" in options:
        rows, index, keep = task.words(default_dim=64, mode="static")
        mean = MeanOverTime()(Expand()(rows, index), keep)
        vectors.append(
            mean if task.takes_ids else keras.layers.Rescaling(1 / PRETRAINED_SCALE)(mean)
        )
    vector = keras.layers.Concatenate()(vectors) if len(vectors) > 1 else vectors[0]
    model = task.classifier(keras.layers.Dropout(dropout)(vector), RECIPE, "orthogonal")
    if len(vectors) > 1:  # Random weights on pretrained vectors would be noise for the bag to undo.
        kernel = model.get_layer("logits").kernel
        start = keras.initializers.Orthogonal()((dim, kernel.shape[1]))
        kernel.assign(keras.ops.pad(start, [(0, kernel.shape[0] - dim), (0, 0)]))
    return model


def _bag(task: Task, name: str, featurizer: BagFeaturizer, dim: int) -> Tensor:
    vectors = Table(featurizer.size, dim, name=f"{name}_embedding")
    rarity = FeatureWeights(featurizer.size, 1, trainable=False, name=f"{name}_weights")
    features, weights = task.lookup(name, featurizer, vectors, rarity)
    rarity.set_counts(featurizer.counts)
    bag = WeightedBag(missing_weight=float(np.log(1 + featurizer.counts.max())))
    return bag(features.rows, weights.rows, features.index, task.inputs[name])
