import unicodedata

import pytest

from keras_textclf.pretrained.presets import ENGLISH, MULTILINGUAL, choose_preset

PLAIN = ["my card is broken", "where is the parcel", "refund"]
GERMAN = ["meine Karte ist kaputt", "ich möchte mein Geld zurück", "wo ist das Paket"]


@pytest.mark.parametrize(
    "texts",
    [
        [*PLAIN, "the café charged me twice", "José has my résumé"],
        [*PLAIN * 10, "Beyoncé tickets"],
    ],
)
def test_english_with_a_few_accents_gets_the_english_encoder(texts):
    assert choose_preset(lambda: [texts]) == ENGLISH


@pytest.mark.parametrize(
    "texts",
    [
        GERMAN,
        [unicodedata.normalize("NFD", text) for text in GERMAN],
        [*PLAIN * 2, *GERMAN],
        ["ma carte est cassée", "où est mon colis"],
        ["thẻ của tôi bị hỏng"],
    ],
)
def test_other_languages_in_latin_letters_get_the_multilingual_one(texts):
    assert choose_preset(lambda: [texts]) == MULTILINGUAL
