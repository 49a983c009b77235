import numpy as np
import pytest

import keras_textclf as ktc
from keras_textclf.errors import InputError
from keras_textclf.layers.base import layers_of
from keras_textclf.pretrained import embeddings, presets
from keras_textclf.pretrained.vectors import WordVectors
from keras_textclf.text.vocabulary import UNKNOWN
from tests.samples import TINY_BERT, WORD2VEC, build_tiny, tickets

TEXTS, LABELS = ["good film", "bad film", "good unheard", "bad"] * 8, ["yes", "no"] * 16


def vectors(**rows):
    return WordVectors(list(rows), np.tile(np.float32(list(rows.values())), 16))


CASED = vectors(Good=[1, 0], good=[0, 1], bad=[-1, 0], film=[0, 1], Great=[1, 0.1], awful=[-1, 0.1])


@pytest.mark.parametrize(
    "name", ["textcnn", "fasttext", "bilstm", "adversarial_lstm", "transformer"]
)
def test_words_that_training_never_saw_use_their_vectors(name, capsys):
    options = {"embedding_dim": None, "embeddings_mode": "static", "learning_rate": 4e-3}
    model = build_tiny(name, TEXTS, LABELS, embeddings=CASED, **options)
    model.fit(epochs=25, validation_split=0)
    assert "cover 85.7% of the tokens" in capsys.readouterr().out
    assert model.classify(["great film", "AWFUL film"]) == ["yes", "no"]


@pytest.mark.parametrize(
    ("mode", "changes"), [("static", [False]), ("tuned", [True]), ("both", [True, False])]
)
def test_modes_decide_which_tables_train(mode, changes):
    from keras_textclf.layers.lookup import Table

    model = ktc.build_textcnn(TEXTS, LABELS, embeddings=CASED, embeddings_mode=mode)
    before = [table.table.numpy() for table in layers_of(model, Table)]
    model.fit(epochs=1, verbose=0)
    after = [table.table.numpy() for table in layers_of(model, Table)]
    assert [not np.array_equal(a, b) for a, b in zip(before, after, strict=True)] == changes


def test_chinese_word_vectors_cut_unsegmented_text():
    source = vectors(**{"喜欢": [1, 0], "讨厌": [-1, 0], "热爱": [1, 0.1]})
    model = ktc.build_textcnn(["我喜欢它", "我讨厌它"], [1, 0], embeddings=source)
    assert model.featurizers["words"].read_words("我热爱它") == ["我", "热爱", "它"]
    ids = model.tokenize("我热爱它")["words"][0]
    assert len(ids) == 3 and ids.min() > UNKNOWN


@pytest.mark.parametrize("source", [WORD2VEC, TINY_BERT])
def test_vectors_from_texts_or_an_encoder_put_like_words_together(source, monkeypatch):
    monkeypatch.setattr(embeddings, "EXTRA_ENCODED_WORDS", 50)
    more = tickets(600, seed=1)[0]
    model = ktc.build_textcnn(*tickets(), embeddings=source, embedding_dim=16, unlabeled=more)
    rows = model.get_layer("embedding").table.numpy()[
        model.tokenize("password login driver")["words"][0]
    ]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    assert rows[0] @ rows[1] > rows[0] @ rows[2]


def test_vectors_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="vectors of 32"):
        ktc.build_textcnn(TEXTS, LABELS, embeddings=CASED, embedding_dim=3)
    with pytest.raises(InputError, match="none of the texts' words"):
        ktc.build_textcnn(["一", "二"], [0, 1], embeddings=CASED)


@pytest.mark.parametrize(
    ("texts", "preset"),
    [
        (["my card is broken"], presets.ENGLISH),
        (["我的iPad坏了，怎么办"], presets.CHINESE),
        (["моя карта не работает"], presets.MULTILINGUAL),
        (["my card is broken"] * 7000 + ["卡坏了"] * 7000, presets.MULTILINGUAL),
    ],
)
def test_the_preset_follows_the_texts(texts, preset):
    assert presets.choose_preset(lambda: [texts]) == preset


def test_a_preset_that_cannot_read_the_texts_is_refused():
    with pytest.raises(
        InputError, match=r"\[UNK\]\. Try preset='hf://google-bert/bert-base-chinese'"
    ):
        ktc.build_bert(["送餐很慢", "味道很棒"], [0, 1], preset=TINY_BERT)


def test_frozen_bert_trains_only_its_head_and_reloads_frozen(tmp_path):
    model = ktc.build_bert(*tickets(60), preset=TINY_BERT, trainable=False)
    model.fit(verbose=0)
    assert model.assess(*tickets(30, seed=1)).accuracy > 0.8
    model.save(tmp_path / "bert.keras")
    assert len(ktc.load_model(tmp_path / "bert.keras").trainable_weights) == 2
