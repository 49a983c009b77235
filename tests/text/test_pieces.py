import numpy as np

from keras_textclf.text.arrays import NUMPY
from keras_textclf.text.pieces import padding_first
from keras_textclf.text.wordpiece import WordPieceFeaturizer

#: As in RoBERTa, id 0 opens a text and padding is id 1.
VOCABULARY = np.array(["[CLS]", "[PAD]", "[SEP]", "[UNK]", "a", "##b", "ab", "好", "##c"])


def pieces_of(featurizer, vocabulary, texts):
    return [
        " ".join(vocabulary[ids]) for ids in featurizer.pad(NUMPY, featurizer.encode_texts(texts))
    ]


def test_padding_reaches_the_graph_as_zero_wherever_the_vocabulary_has_it():
    vocabulary = VOCABULARY[padding_first(len(VOCABULARY), 1)]
    featurizer = WordPieceFeaturizer.of(vocabulary.tolist(), True, 8)
    assert vocabulary[0] == "[PAD]" and sorted(vocabulary) == sorted(VOCABULARY)
    assert pieces_of(featurizer, vocabulary, ["abc z", ""]) == [
        "[CLS] ab ##c [UNK] [SEP]",
        "[CLS] [SEP] [PAD] [PAD] [PAD]",
    ]


def test_the_required_pieces_still_spell_ascii_words():
    vocabulary = np.array(["[PAD]", "ab", "好", "[SEP]", "a", "##b", "[UNK]", "[CLS]"])
    featurizer = WordPieceFeaturizer.of(vocabulary.tolist(), True, 8)
    kept = featurizer.required_ids
    pruned = pieces_of(featurizer.select(kept), vocabulary[kept], ["ab好"])
    assert pruned == ["[CLS] a ##b [UNK] [SEP]"]
