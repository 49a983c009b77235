import gzip
import io
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_textclf.data.dataset import read_records


def piped(content, **options):
    with pytest.MonkeyPatch.context() as patch:
        data = content.encode() if isinstance(content, str) else content
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
        records = read_records("-", **options)
        rows = list(records)
        assert not sys.stdin.closed
        return records.columns, rows


@given(st.lists(st.text(st.sampled_from('ab ,;\t"\x85\u2028卡'), max_size=8), max_size=8))
def test_each_plain_line_is_one_text(lines):
    assert piped("".join(f"{line}\n" for line in lines)) == (["text"], [(x, [x]) for x in lines])


@pytest.mark.parametrize("first", ["text", "Thanks, message", "[urgent] help", "{name} called"])
def test_a_first_line_is_not_mistaken_for_structure(first):
    assert [row.text for row in piped(f"{first}\nyes, please\n")[1]] == [first, "yes, please"]


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n7,"a, b"\n8,\n',
        gzip.compress(b"id\ttext\n7\ta, b\n8\t\n"),
        '{"id": "7", "text": "a, b"}\n{"id": "8", "text": ""}\n',
    ],
)
def test_a_table_on_standard_input_keeps_its_cells(content):
    assert piped(content) == (["id", "text"], [("a, b", ["7", "a, b"]), ("", ["8", ""])])


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("a\rb\nc\n", {}),
        ("a\rb\r\nc\r\n", {}),
        ("id,text\n1,a\rb\n2,c\n", {}),
        ("id\ttext\n1\ta\rb\n2\tc\n", {}),
        ('id\ttext\n1\t"a\rb"\n2\tc\n', {}),
        ("id,text\n1,a\rb\n2,c\n", {"quotes": False}),
        ('{"text": "a\rb"}\n{"text": "c"}\n', {}),
        ("__label__x a\rb\n__label__y c\n", {}),
    ],
)
def test_a_lone_carriage_return_adds_no_row(content, options):
    assert [row.text for row in piped(content, **options)[1]] == ["a\rb", "c"]


def test_carriage_returns_end_lines_where_nothing_else_does():
    assert [row.text for row in piped("a\rb\rc\r")[1]] == ["a", "b", "c"]


def test_characters_of_utf16_are_no_line_ends():
    assert [row.text for row in piped("上上\r不上\r".encode("utf-16"))[1]] == ["上上", "不上"]


def test_standard_input_that_a_program_replaced(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a\nb\n")))
    assert [row.text for row in read_records("-")] == ["a", "b"]


def test_every_task_of_an_export_is_predicted_on():
    content = '{"data": {"inhalt": "a"}, "annotations": []}\n' * 2
    columns, rows = piped(content, preferred_columns=["inhalt"])
    assert columns == ["data", "annotations", "inhalt"]
    assert rows == [("a", [{"inhalt": "a"}, [], "a"])] * 2


def test_format_lines_overrides_a_header():
    assert len(piped("id,text\n1,a\n", format="lines")[1]) == 2


def test_the_models_columns_are_preferred():
    content = "betreff,inhalt,text\na,b,c\n"
    assert piped(content, preferred_columns=["Betreff", "inhalt"])[1][0].text == "a b"
    assert piped(content, preferred_columns=["other"])[1][0].text == "c"
    assert piped(content, preferred_columns=["inhalt"], text_column="betreff")[1][0].text == "a"


def test_a_csv_of_one_column():
    _, rows = piped('text\nhello, you\n""\n"a, b"\n', format="csv")
    assert [row.text for row in rows] == ["hello, you", "", "a, b"]


def test_a_header_alone_gives_no_rows():
    assert piped("id,text\n", format="csv") == (["id", "text"], [])


def test_a_late_json_key_and_a_missing_text_lose_no_row():
    columns, rows = piped('{"text": "a"}\n' * 1500 + '{"late": 1}\n')
    assert (columns, len(rows), rows[-1]) == (["text", "late"], 1501, ("", [None, 1]))
