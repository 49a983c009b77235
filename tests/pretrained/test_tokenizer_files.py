"""Each kind of tokenizer against the `tokenizers` library, on tiny vocabularies."""

import dataclasses
import json
import tempfile
from functools import cache

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from keras_textclf.errors import InputError
from keras_textclf.export.check import AWKWARD_TEXTS
from keras_textclf.pretrained.repository import Folder
from keras_textclf.pretrained.tokenizer_files import read_tokenizer
from keras_textclf.text.arrays import NUMPY
from tests import checkpoints
from tests.samples import tickets

KINDS = {
    "bpe": checkpoints.byte_pairs,
    "bpe with a first space": lambda: checkpoints.byte_pairs(prefix_space=True),
    "bpe with added tokens": checkpoints.byte_pairs_with_added_tokens,
    "unigram": checkpoints.unigram,
    "wordpiece with accents": lambda: checkpoints.wordpiece(strip_accents=False),
    "cased, without accents": lambda: checkpoints.wordpiece(
        do_lower_case=False, strip_accents=True
    ),
    "wordpiece with Han runs": lambda: checkpoints.wordpiece(tokenize_chinese_chars=False),
}
PARTS = [
    *"aaab  \n\t'.1sÄäßİéｂ…㎏我的好😀\u3000\u00a0",
    "e\u0301",
    "'ll",
    "ab",
    "|||IP|||",
    "help",
]
batches = st.lists(st.lists(st.sampled_from(PARTS)).map("".join), min_size=1, max_size=8)


@cache
def both(kind):
    reference = KINDS[kind]()
    with tempfile.TemporaryDirectory() as folder:
        reference.save_pretrained(folder)
        return read_tokenizer(Folder(folder)), reference


def pieces_of(featurizer, order, texts):
    """In the checkpoint's own ids."""
    featurizer = dataclasses.replace(featurizer, max_length=10_000)
    ids = featurizer.pad(NUMPY, featurizer.encode_texts(texts))
    return [order[row[row > 0]].tolist() for row in ids]


def assert_same_ids(ours, reference, texts):
    assert pieces_of(ours.featurizer, ours.order, texts) == reference(texts)["input_ids"]


@pytest.mark.parametrize("kind", KINDS)
@given(texts=batches)
@example(texts=[text.replace("\0", "") for text in AWKWARD_TEXTS])
@example(texts=["a" * 99, "ab" * 60, " " * 50 + "a", "我的" * 200 + "."])
def test_ids_are_those_of_the_tokenizers_library(kind, texts):
    assert_same_ids(*both(kind), texts)


@pytest.mark.parametrize("kind", ["bpe", "bpe with added tokens", "unigram"])
def test_text_that_spells_a_special_token_stays_text(kind):
    ours, reference = both(kind)
    text = f"{reference.cls_token}{reference.pad_token} {reference.sep_token}"
    (ids,) = pieces_of(ours.featurizer, ours.order, [text])
    special = {reference.cls_token_id, reference.pad_token_id, reference.sep_token_id}
    assert len(ids) > 8 and not special & set(ids[1:-1])


@pytest.mark.parametrize("kind", ["bpe", "bpe with added tokens", "unigram"])
def test_a_word_of_any_length_loses_no_letter(kind):
    ours, reference = both(kind)
    (ids,) = pieces_of(ours.featurizer, ours.order, ["aab" * 2000 + "a" * 1001])
    spelled = "".join(reference.convert_ids_to_tokens(ids[1:-1]))
    assert spelled.lstrip("▁") == "aab" * 2000 + "a" * 1001


@pytest.mark.parametrize("kind", ["bpe", "bpe with added tokens", "unigram"])
def test_pruning_keeps_the_ids_of_the_training_texts_and_still_spells_others(kind):
    ours, reference = both(kind)
    featurizer, texts = ours.featurizer, tickets(6)[0]
    used = np.flatnonzero(featurizer.id_counts(lambda: [texts]))
    kept = np.union1d(featurizer.required_ids, used)
    assert len(kept) < featurizer.size
    assert (
        pieces_of(featurizer.select(kept), ours.order[kept], texts) == reference(texts)["input_ids"]
    )

    some = np.random.default_rng(0).choice(featurizer.size, featurizer.size // 2)
    kept = np.union1d(featurizer.required_ids, some)
    (ids,) = pieces_of(featurizer.select(kept), ours.order[kept], ["password invoice shipping"])
    spelled = "".join(reference.convert_ids_to_tokens(ids[1:-1]))
    assert spelled.replace("Ġ", " ").replace("▁", " ").strip() == "password invoice shipping"


@pytest.mark.parametrize("kind", ["bpe", "unigram", "wordpiece with accents"])
def test_whole_words_are_listed_as_text(kind):
    assert {"password", "refund"} <= set(both(kind)[0].words)


def test_bpe_from_its_two_older_files(tmp_path):
    _, reference = both("bpe")
    reference.backend_tokenizer.model.save(str(tmp_path))
    assert_same_ids(read_tokenizer(Folder(tmp_path)), reference, checkpoints.CORPUS)


@pytest.mark.parametrize(
    ("last", "config", "expected"),
    [("The", {}, 6), ("other", {}, 5), ("The", {"do_lower_case": True}, 5)],
)
def test_a_plain_vocabulary_is_cased_if_it_has_capitals(last, config, expected, tmp_path):
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "\u2028", "the", last]
    (tmp_path / "vocab.txt").write_text("\n".join(pieces) + "\n", encoding="utf-8")
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    ours = read_tokenizer(Folder(tmp_path))
    assert pieces_of(ours.featurizer, ours.order, ["The"]) == [[2, expected, 3]]


def test_added_word_pieces_are_reported(tmp_path):
    reference = checkpoints.wordpiece()
    reference.add_tokens(["covid"])
    reference.save_pretrained(tmp_path)
    with pytest.warns(UserWarning, match="1 added tokens, such as 'covid'"):
        ours = read_tokenizer(Folder(tmp_path))
    assert ours.featurizer.size == len(reference) - 1


@pytest.mark.parametrize(
    ("kind", "changes", "reason"),
    [
        ("bpe", {"pre_tokenizer": {"type": "Whitespace"}}, "pre_tokenizer is"),
        ("bpe", {"normalizer": {"type": "StripAccents"}}, "StripAccents normalizer"),
        ("unigram", {"model": {"type": "WordLevel"}}, "not WordPiece, byte-level BPE or Unigram"),
        ("unigram", None, "no tokenizer.json, which transformers writes"),
    ],
)
def test_a_tokenizer_that_would_give_other_ids_is_refused(kind, changes, reason, tmp_path):
    if changes:
        described = json.loads(both(kind)[1].backend_tokenizer.to_str())
        (tmp_path / "tokenizer.json").write_text(json.dumps(described | changes))
    with pytest.raises(InputError, match=reason):
        read_tokenizer(Folder(tmp_path))
