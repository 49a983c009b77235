import csv
import gzip
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import BertWordPieceTokenizer

from keras_textclf.data.examples import chunk_slices
from keras_textclf.export.check import AWKWARD_TEXTS
from keras_textclf.text.arrays import NUMPY, code_points
from keras_textclf.text.scanning import scan
from keras_textclf.text.unicode import bert_folding
from keras_textclf.text.wordpiece import WordPieceFeaturizer

TEXTS = [*AWKWARD_TEXTS, "unaffable Café，İstanbul ﬁne ΣΟΦΟΣ", "a" * 100, "a" * 101, "snow☃man ok"]


def assert_same_ids(repository, lowercase, texts, max_length=512):
    path = hf_hub_download(repository, "vocab.txt")
    pieces = Path(path).read_text(encoding="utf-8").removesuffix("\n").split("\n")
    ours = WordPieceFeaturizer.of(pieces, lowercase, max_length)
    reference = BertWordPieceTokenizer({p: i for i, p in enumerate(pieces)}, lowercase=lowercase)
    reference.enable_truncation(max_length)
    for rows in chunk_slices(texts, 20_000):
        found = ours.pad(NUMPY, ours.encode_texts(texts[rows]))
        for text, ids, expected in zip(
            texts[rows], found, reference.encode_batch(texts[rows]), strict=True
        ):
            assert np.trim_zeros(ids, "b").tolist() == expected.ids, text


@pytest.mark.parametrize("max_length", [6, 512])
@pytest.mark.parametrize(
    ("repository", "lowercase"),
    [("sentence-transformers/all-MiniLM-L6-v2", True), ("google-bert/bert-base-cased", False)],
)
def test_ids_match_the_tokenizers_library(repository, lowercase, max_length):
    assert_same_ids(repository, lowercase, TEXTS, max_length)


def test_ids_match_on_every_test_set(shared_data):
    paths = sorted(shared_data.glob("*/test.csv.gz"))
    assert paths
    for path in paths:
        with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
            texts = [row["text"] for row in csv.DictReader(file)]
        assert_same_ids("sentence-transformers/all-MiniLM-L6-v2", True, texts)
        if path.parent.name in ("thucnews", "waimai_10k"):
            assert_same_ids("google-bert/bert-base-multilingual-cased", False, texts)


def test_word_splitting_matches_tensorflow_text():
    from tensorflow_text.python.ops.bert_tokenizer import BasicTokenizer

    texts = ["Don't stop--believing, (ever)!", "我喜欢iPhone15。好", "naïve café $5.00 a_b", ""]
    expected = BasicTokenizer(lower_case=False).tokenize(texts).to_list()
    for text, words in zip(texts, expected, strict=True):
        tokens = scan(NUMPY, bert_folding(False), code_points([text]))
        assert tokens.strings(np.arange(len(tokens.starts) - 1)) == [w.decode() for w in words]
