"""Word vectors made once, in a form that any builder takes as `embeddings=`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_textclf.classifier import TextClassifier
from keras_textclf.models.bert import ENCODER, PIECES
from keras_textclf.pretrained.embeddings import EXTRA_WORDS, source_vectors
from keras_textclf.pretrained.encoders import Checkpoint
from keras_textclf.text.featurizer import TextChunks
from keras_textclf.text.pieces import PieceFeaturizer
from keras_textclf.text.vocabulary import RESERVED_KEYS
from keras_textclf.text.words import WordFeaturizer
from keras_textclf.transform.surgery import tables_of

_FIRST_WORD = len(RESERVED_KEYS)


def shared_vectors(source: Any, chunks: TextChunks, seed: int) -> Any:
    """The part of `embeddings=source` that a model of these texts can use."""
    vectors = source_vectors(source, chunks, None, seed)
    lexicon, places = WordFeaturizer.of(vectors.words)
    is_used = np.isin(lexicon.keys[_FIRST_WORD:], WordFeaturizer.learn(chunks, None, lexicon).keys)
    # A builder takes the words that its texts lack from the top of the list.
    kept = np.append(places[~is_used][:EXTRA_WORDS], places[is_used])
    return _keyed([vectors.words[place] for place in kept], vectors.matrix[kept])


def bert_vectors(model: TextClassifier, chunks: TextChunks, dim: int) -> Any:
    """What the model's own BERT makes of each word of these texts, or None if it has no BERT."""
    for name, pieces in model.featurizers.items():
        if isinstance(pieces, PieceFeaturizer):
            table = tables_of(model, name)[0].table.numpy()
            words = WordFeaturizer.learn_with_words(chunks, None)[1][_FIRST_WORD:]
            # In an ensemble, the names of a member's layers share a prefix.
            checkpoint = Checkpoint(pieces, table, model.get_layer(name.replace(PIECES, ENCODER)))
            return _keyed(words, checkpoint.word_vectors(words, dim))
    return None


def _keyed(words: Sequence[str], matrix: np.ndarray) -> Any:
    from gensim.models import KeyedVectors

    vectors = KeyedVectors(matrix.shape[1])
    vectors.add_vectors(list(words), matrix)
    return vectors
