import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_textclf.text.arrays import NUMPY, code_points
from keras_textclf.text.identifiers import is_number_or_identifier
from keras_textclf.text.scanning import scan, token_spans
from keras_textclf.text.unicode import word_folding


def tokens_of(*texts):
    return scan(NUMPY, word_folding(), code_points(texts))


def identifiers_of(*texts):
    tokens = tokens_of(*texts)
    return tokens.strings(tokens.is_identifier)


@pytest.mark.parametrize(
    "identifier",
    [
        "4821",
        "4111111111111111",
        "4111 1111 1111 1111",
        "555-123-4567",
        "1 (555) 123 - 4567",
        "06 12 34 56 78",
        "192.168.0.1",
        "jo.o'neil@mail.org",
        "@joanne",
        "https://example.com/reset?key=abc",
        "http://intranet/payroll",
        "example.com",
        "hunter2",
        "tr0ub4dor&3",
        "x9<qz(]k",
        "pa$$word",
        "sun!shine",
    ],
)
@pytest.mark.parametrize("frame", ["{}", "it is {}, thanks", "see ({}).", "号码{}谢谢"])
def test_an_identifier_is_one_token(identifier, frame):
    text = frame.format(identifier)
    assert identifiers_of("12", text, "34") == [identifier]
    assert identifier in [text[start:end] for start, end in token_spans(text)]


@pytest.mark.parametrize(
    "text",
    ["don't stop", "well-known and/or", "good...but no", "7/10 for 250", "#great", "$5 @ 3", ""],
)
def test_prose_and_short_numbers_are_not_identifiers(text):
    assert identifiers_of(text) == []


def test_digits_of_any_script_are_digits():
    assert identifiers_of("٠١٢٣٤٥ and １２３４") == ["012345", "1234"]


def test_a_long_list_of_numbers_is_not_one_number():
    numbers = [str(number) for number in range(990, 1010)]
    assert identifiers_of(" ".join(numbers)) == numbers[10:]


def test_numbers_and_identifiers_are_told_from_words():
    tokens = tokens_of("ticket 7 from jo.ann@mail.org", "", "订单A12到了 555-123-4567 ok")
    words = tokens.strings(~is_number_or_identifier(tokens))
    assert words == ["ticket", "from", "", "", "订", "单", "到", "了", "ok", ""]


@given(st.lists(st.text("ab12@.-_,( 好", max_size=20), min_size=1, max_size=4))
def test_tokens_cover_each_text_whatever_its_neighbours(texts):
    alone = [number for text in texts for number in tokens_of(text).hashes.tolist()]
    assert tokens_of(*texts).hashes.tolist() == alone
    for text in texts:
        tokens = tokens_of(text)
        assert "".join(text[start:end] for start, end in token_spans(text)).replace(
            " ", ""
        ) == text.replace(" ", "")
        for word in tokens.strings(~tokens.is_identifier):
            assert not re.search(r"\d{4}|\d[ab]|[ab]\d", word)
