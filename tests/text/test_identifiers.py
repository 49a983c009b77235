from keras_textclf.text.arrays import NUMPY, code_points
from keras_textclf.text.identifiers import is_number_or_identifier
from keras_textclf.text.scanning import scan
from keras_textclf.text.unicode import word_table


def test_numbers_and_identifiers_are_told_from_words():
    texts = ["ticket 7 from jo.ann@mail.org", "", "订单A12到了 555-123-4567 ok"]
    tokens = scan(NUMPY, word_table(), code_points(texts))
    words = tokens.strings(~is_number_or_identifier(tokens))
    assert words == ["ticket", "from", "", "", "订", "单", "到", "了", "ok", ""]
