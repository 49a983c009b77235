"""What a model's files keep of its training texts."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

import keras_textclf as ktc
from keras_textclf.pretrained import embeddings
from keras_textclf.pretrained.vectors import WordVectors
from keras_textclf.text.characters import CharFeaturizer
from keras_textclf.text.vocabulary import UNKNOWN
from keras_textclf.text.words import WordFeaturizer
from keras_textclf.transform.ensemble import ensemble
from tests.samples import TINY_BERT, WORD2VEC, build_tiny, tickets

TEXTS, LABELS = tickets(30)
SECRETS = {
    "4111111111111111": "5500005555555559",
    "4111 1111 1111 1111": "5500 0055 5555 5559",
    "555-123-4567": "202-987-1034",
    "refund.money@parcel.com": "zed.quill@nowhere.org",
    "https://help.com/login": "https://quill.org/zed",
    "hunter2": "zebra77",
    "Tr0ub4dor&3-late": "Xy9#kLm2(q)zed",
}
ONE_TEXT = "swordfish is my swordfish 张三丰"


def with_secrets(secrets):
    """Five texts have each secret, and the first of them is repeated."""
    texts = [f"{text} {' or '.join(secrets)} please" for text in TEXTS[:5]]
    return [*TEXTS, "123 com 555", *texts, *texts[:1] * 9], [*LABELS, *["b"] * 15]


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(archive.read(name) for name in archive.namelist())


def assert_hides_rare_words(model, path):
    model.save(path)
    assert b"refund" in contents(path)
    assert b"swordfish" not in contents(path) and "张三丰".encode() not in contents(path)


def vectors_of(words):
    return WordVectors(words, np.random.default_rng(0).normal(size=(len(words), 16)))


def test_the_words_beside_elmo_hold_no_part_of_a_rare_identifier():
    words, other = (
        build_tiny("elmo", *with_secrets(secrets)).featurizers["words"]
        for secrets in (SECRETS.keys(), SECRETS.values())
    )
    np.testing.assert_equal(words.state(), other.state())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("fasttext", {"ngrams": 3}),
        ("textcnn", {}),
        ("textcnn", {"embeddings": vectors_of(["refund", "hunter2", "zebra77"])}),
    ],
)
def test_a_rare_identifier_leaves_no_trace(name, options):
    model, other = (
        build_tiny(name, *with_secrets(secrets), **options)
        for secrets in (SECRETS.keys(), SECRETS.values())
    )
    for key, featurizer in model.featurizers.items():
        np.testing.assert_equal(featurizer.state(), other.featurizers[key].state())
    model.fit(epochs=3, validation_split=0, verbose=0)
    for secret, unseen in SECRETS.items():
        seen, never = (model.predict([f"my {word} please"]) for word in (secret, unseen))
        np.testing.assert_array_equal(seen, never)


@pytest.mark.parametrize("build", [ktc.build_fasttext, ktc.build_textcnn])
def test_an_identifier_that_many_texts_have_is_learned_from_30_rows(build):
    codes = ["E404", "E500"] * 15
    texts = [f"{text} {code}" for text, code in zip(TEXTS, codes, strict=True)]
    model = build(texts, codes)
    model.fit(epochs=30, validation_split=0, verbose=0)
    assert model.classify(["help (E404)", "e500, please"]) == ["E404", "E500"]


@pytest.mark.parametrize(
    "source", [None, WORD2VEC, TINY_BERT, vectors_of(["refund", "swordfish", "张三丰"])]
)
def test_a_word_of_one_text_is_not_spelled_out(source, tmp_path, monkeypatch):
    monkeypatch.setattr(embeddings, "EXTRA_ENCODED_WORDS", 50)
    texts = [*TEXTS, ONE_TEXT, ONE_TEXT, ONE_TEXT.upper(), f"{ONE_TEXT} "]
    model = build_tiny("textcnn", texts, [*LABELS, *"bbbb"], embeddings=source, unlabeled=texts)
    assert model.tokenize("swordfish")["words"][0, 0] > UNKNOWN
    assert_hides_rare_words(model, tmp_path / "model.keras")


def test_an_ensemble_and_its_export_spell_out_no_rare_word(tmp_path):
    texts, labels = [*TEXTS, ONE_TEXT], [*LABELS, "b"]
    model = ensemble([build_tiny(name, texts, labels) for name in ("fasttext", "textcnn")])
    assert_hides_rare_words(model, tmp_path / "model.keras")
    assert b"swordfish" not in model.export(tmp_path / "model.tflite").read_bytes()


def test_texts_count_once_across_chunks_and_ticket_numbers():
    chunks = [["swordfish refund 10001", "我 叫 张三丰"], ["swordfish refund 10002", "refund 我"]]
    assert set(WordFeaturizer.learn(lambda: chunks, None).words[2:]) == {"refund", "我", "[RARE]"}


def test_retraining_on_the_same_text_does_not_spell_it_out(tmp_path):
    texts, labels = [*TEXTS, ONE_TEXT], [*LABELS, "b"]
    model = ktc.retrain(build_tiny("textcnn", texts, labels), texts, labels, epochs=1, verbose=0)
    assert_hides_rare_words(model, tmp_path / "model.keras")


@pytest.mark.filterwarnings("ignore:The new data has no rows")
@pytest.mark.parametrize("name", ["v2_fasttext", "v2_textcnn"])
def test_retraining_a_released_model_keeps_no_identifier(name):
    old = ktc.load_model(Path(__file__).parent / "released" / f"{name}.keras")
    model, other = (
        ktc.retrain(old, *with_secrets(secrets), epochs=1, validation_split=0, verbose=0)
        for secrets in (SECRETS.keys(), SECRETS.values())
    )
    for key, featurizer in model.featurizers.items():
        np.testing.assert_equal(featurizer.state(), other.featurizers[key].state())
    np.testing.assert_equal(*map(model.tokenize, ["555-123-4567", "refund.money@parcel.com"]))


def test_a_learned_alphabet_says_nothing_of_one_text():
    def alphabet(private):
        return CharFeaturizer.learn(lambda: [["送货很快", "送货很慢", private]], None).state()

    np.testing.assert_equal(alphabet("张三 4111 1111"), alphabet("李四 5500 0095"))
