"""Word vectors made once, in a form that any builder takes as `embeddings=`."""

from typing import Any

import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.pretrained.embeddings import EXTRA_WORDS, source_vectors
from keras_textclf.pretrained.vectors import WordVectors
from keras_textclf.text.featurizer import TextChunks
from keras_textclf.text.vocabulary import RESERVED_KEYS
from keras_textclf.text.words import WordFeaturizer
from keras_textclf.transform.surgery import checkpoint_of, pieces_of

_FIRST_WORD = len(RESERVED_KEYS)
#: Of an encoder's own words, a student gets this many.
ENCODER_WORDS = 16_000


def shared_vectors(source: Any, chunks: TextChunks, seed: int) -> WordVectors:
    """The part of `embeddings=source` that a model of these texts can use."""
    vectors = source_vectors(source, chunks, None, seed)
    lexicon, places = WordFeaturizer.of(vectors.words)
    is_used = np.isin(lexicon.keys[_FIRST_WORD:], WordFeaturizer.learn(chunks, None, lexicon).keys)
    # A builder takes the words that its texts lack from the top of the list.
    kept = np.append(places[~is_used][:EXTRA_WORDS], places[is_used])
    return WordVectors([vectors.words[place] for place in kept], vectors.matrix[kept])


def bert_vectors(model: TextClassifier, chunks: TextChunks, dim: int) -> WordVectors | None:
    """What the model's own BERT makes of each word of these texts and of its own commonest words,
    or None if it has no BERT."""
    if not pieces_of(model):
        return None
    checkpoint = checkpoint_of(model)
    own = WordFeaturizer.learn_with_words(chunks, None)[1][_FIRST_WORD:]
    words = list(dict.fromkeys([*own, *checkpoint.words[:ENCODER_WORDS]]))
    return WordVectors(words, checkpoint.word_vectors(words, dim))
