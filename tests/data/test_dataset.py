import bz2
import csv
import gzip
import io
import json
import lzma
import pickle
import re
import subprocess
import sys
import tracemalloc
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_textclf.data.dataset import DataWarning, read_dataset, read_records
from keras_textclf.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::keras_textclf.data.dataset.DataWarning")

ROWS = [
    ("my card is not working", "card"),
    ("hello, my friend; how are you", "greeting"),
    ('she said "hi"\nand left', "greeting"),
    ("NA", "card"),
    ("007", "card"),
    ("null", "greeting"),
    ("我的卡丢了 café", "card"),
]
HEADER = ("text", "label")
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def table(rows=(HEADER, *ROWS), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


def zipped(content):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("data.csv", content)
        archive.writestr("__MACOSX/._data.csv", "x")
    return out.getvalue()


SAVED = {
    "plain.csv": table(),
    "bom.csv": "\ufeff" + table(quoting=csv.QUOTE_ALL),
    "crlf.CSV": table(lineterminator="\r\n"),
    "semicolons.csv": table(delimiter=";"),
    "tabs.csv": table(delimiter="\t"),
    "quoted.tsv": table(delimiter="\t", quoting=csv.QUOTE_ALL),
    "commas.txt": table(),
    "sep.csv": "sep=:\n" + table(delimiter=":"),
    "title.csv": "Tickets, March\nExported by,Ann\n\n" + table(),
    "headerless.csv": table(ROWS),
    "label-first.tsv": table([row[::-1] for row in ROWS], delimiter="\t"),
    "blank-rows.csv": table([(), HEADER, *ROWS[:2], (), (" ",), *ROWS[2:], ("", "")]),
    "trailing.csv": table([(*row, "", "") for row in (HEADER, *ROWS)]),
    "spaces.csv": table([("Text ", " LABEL"), *((t, f" {label}\xa0") for t, label in ROWS)]),
    "index.csv": table([("", "类别", "内容"), *((i, b, a) for i, (a, b) in enumerate(ROWS))]),
    "concatenated.csv": table([HEADER, *ROWS[:3]]) + "\ufeff" + table([HEADER, *ROWS[3:]]),
    "unicode-text.txt": table(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "big-endian.csv": ("\ufeff" + table()).encode("utf-16-be"),
    "cr.csv": table(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "backslashes.csv": table(quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\"),
    "header-late.csv": table([*ROWS[:2], HEADER, *ROWS[2:]]),
    "data.csv.gz": gzip.compress(table().encode()),
    "data.csv.bz2": bz2.compress(table().encode()),
    "data.csv.xz": lzma.compress(table().encode()),
    "data.csv.zip": zipped(table()),
    "lines.jsonl": "\n\n".join(map(json.dumps, OBJECTS)),
    "lines.json": "\n".join(map(json.dumps, OBJECTS)),
    "list.json": json.dumps(OBJECTS, indent=2),
    "list.jsonl": json.dumps(OBJECTS),
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS}),
    "pairs.json": json.dumps(ROWS),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_rows(read, name):
    assert list(read(SAVED[name], name)) == ROWS


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_json_from_pandas(read, orient):
    import pandas

    assert list(read(pandas.DataFrame(OBJECTS).to_json(orient=orient), "data.json")) == ROWS


@pytest.mark.parametrize("labels", [[3, 1], [True, False], [["a", "b"], []], ["007", "7"]])
def test_json_and_parquet_keep_the_type_of_labels(read, tmp_path, labels):
    import pyarrow.parquet

    columns = {"text": ["one", "two"], "label": labels}
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "data.parquet")
    packed = gzip.compress((tmp_path / "data.parquet").read_bytes())
    for data in (
        read(None, "data.parquet"),
        read(packed, "data.parquet.gz"),
        read(json.dumps(columns), "data.json"),
    ):
        assert repr(data.labels) == repr(labels)


def test_workbook(read, tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for title, rows in [("March", [["Tickets"], [], HEADER, *ROWS]), ("April", [HEADER, (7, 1)])]:
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append([None, *row])
    book.save(tmp_path / "data.xlsx")
    data = read(None, "data.xlsx")
    assert list(data) == ROWS
    assert "'April'" in data.notes[0]
    assert list(read(None, "data.xlsx", sheet="April")) == [("7", "1")]
    with pytest.raises(InputError, match=r"--sheet must be one of .*'March'"):
        read(None, "data.xlsx", sheet="May")


def test_fasttext_lines(read):
    lines = "__label__1 , one, two\n\n__label__2 three\n四\t__label__1\r\n"
    assert list(read(lines, "data.train")) == [("one, two", "1"), ("three", "2"), ("四", "1")]
    assert read("__label__a __label__b x\n__label__a y\n", "a.txt").labels == [["a", "b"], ["a"]]


def test_fasttext_labels_before_a_comma(read):
    lines = '__label__a,one two\n__label__b,"three, ""four"""\n__label__a,five, six\n'
    assert list(read(lines, "a.txt")) == [
        ("one two", "a"),
        ('three, "four"', "b"),
        ("five, six", "a"),
    ]
    assert read(lines + "a line of its own\n", "a.txt", skip_incomplete=True).labels == [*"aba"]
    both = read("__label__a,b x\n__label__b,a y\n", "a.txt", label_separator=",")
    assert list(both) == [("x", ["a", "b"]), ("y", ["b", "a"])]
    assert read("__label__a,__label__b x\n__label__a y\n", "a.txt").labels == [["a", "b"], ["a"]]
    data = read("__label__a,b x\n__label__a y\n", "a.txt", label_separator=",")
    assert list(data) == [("x", ["a", "b"]), ("y", ["a"])]


SENTENCES = ["well, is it far ?", "so, who sang it ?", 'a "fine" film, truly', "no, not at all"] * 2


@pytest.mark.parametrize("labels", [["LOC:city", "HUM:ind"], ["0", "1"], ["pos", "体育"]], ids=str)
@pytest.mark.parametrize("line", ["{label} {text}", "{text} {label}", "{label}  - {text}"])
@pytest.mark.parametrize("options", [{}, {"delimiter": " ", "extra_cells": "text"}], ids=str)
def test_a_label_a_space_and_the_text(read, labels, line, options):
    rows = [(f"{i}th {text} x{i}", labels[i % 2]) for i, text in enumerate(SENTENCES)]
    content = "".join(line.format(text=text, label=label) + "\n" for text, label in rows)
    assert list(read(content, "data.label", **options)) == rows


def test_the_openings_of_questions_are_no_labels(read):
    content = "".join(f"{word} is item {i}?\n" for i, word in enumerate(["What", "Where"] * 9))
    with pytest.raises(InputError, match="no labels"):
        read(content, "questions.txt")


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        (tmp_path / "set").mkdir()
        for name, text in files.items():
            (tmp_path / "set" / name).write_bytes(text.encode())
        return "set"

    return folder


@pytest.mark.parametrize("name", ["{}.txt", "shop-reviews.{}", "train_{}.txt", "{}"])
def test_file_per_label(read, folder, name):
    files = {name.format("neg"): "bad, bad\r\n\r\npoor", name.format("pos"): "good\nfine\n"}
    data = read(None, folder(files | {"README.md": "About\nthis\n"}))
    assert list(data) == [("bad, bad", "neg"), ("poor", "neg"), ("good", "pos"), ("fine", "pos")]


@pytest.mark.parametrize(
    "files",
    [
        {"train.txt": "a\nb\n", "test.txt": "c\nd\n"},
        {"may.csv": table(), "june.csv": table()},
        {"letter.txt": "one text\n", "memo.txt": "another\n"},
        {f"doc{number}.txt": "two\nlines\n" for number in range(30)},
    ],
    ids=["splits", "tables", "texts", "documents"],
)
def test_other_files_in_a_folder_are_no_labels(read, folder, files):
    with pytest.raises(InputError, match="a file per label"):
        read(None, folder(files))


def test_backslashes_are_special_only_where_quotes_are_escaped(read):
    rows = [("C:\\new\\", "a"), ('5\\" wide', "b")]
    assert list(read(table([HEADER, *rows], quoting=csv.QUOTE_ALL))) == rows
    assert read('text\tlabel\nsay \\"hi\\"\ta\n', "a.tsv").texts == ['say \\"hi\\"']
    assert read('text,label\n"it is 5\\"",a\n"b",b\n').texts == ['it is 5"', "b"]
    late = "text,label\n" + "x,a\n" * 1500 + '"a \\"b\\", c:\\d",b\n'
    assert read(late).texts[-1] == 'a "b", c:\\d'


def test_folder_per_label(read, tmp_path):
    files = {"neg/1.txt": "bad\r\nfilm\n", "pos/x/2": "good", "pos/.DS_Store": "", "README": ""}
    for name, text in files.items():
        (tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "set" / name).write_bytes(text.encode())
    data = read(None, "set")
    assert list(data) == [("bad\nfilm", "neg"), ("good", "pos")]
    assert "README" in data.notes[0]


def test_stray_quotes_in_a_tsv_swallow_no_rows(read):
    rows = [('"open', "a"), ("middle", "b"), ('close"', "a"), ('"So" it is', "b"), ('"end', "a")]
    for order in (1, -1):
        content = "".join("\t".join(row[::order]) + "\n" for row in (HEADER, *rows))
        assert list(read(content, "data.tsv")) == rows


def test_two_stray_quotes_in_a_csv_are_pointed_out(read):
    content = 'text,label\nx,a\n"open,a\nmiddle,b\nclose",a\n'
    assert "--no-quotes" in read(content).notes[0]
    assert len(read(content, quotes=False)) == 4


def test_a_space_after_each_comma(read):
    assert list(read('label, text\na, "x, y"\nb, z\n')) == [("x, y", "a"), ("z", "b")]


def test_a_large_cell(read):
    text = "word, " * 40_000
    assert read(table([HEADER, (text, "a"), ("x", "b")])).texts == [text, "x"]


def test_a_label_that_is_also_a_column_name_makes_no_header(read):
    rows = [("hi", "praise"), ("why is that", "question"), ("how so", "question"), ("ok", "praise")]
    assert list(read(table(rows))) == rows
    assert list(read(table(rows[1:]))) == rows[1:]


def test_columns_by_option_and_by_preference(read):
    content = "Title,Body,Team,Topic\nHi,there,a,x\n,alone,b,y\n"
    assert read(content, text_column="body").texts == ["there", "alone"]
    data = read(content, text_column=["title", "2"], label_column="Team")
    assert list(data) == [("Hi there", "a"), ("alone", "b")]
    assert (data.text_columns, data.text_joiner) == (["Title", "Body"], " ")
    assert read(content, preferred_columns=["Title", "Body"]).texts == data.texts
    assert "trained on" in read(table(), preferred_columns=["Title", "Body"]).notes[0]


def test_unusual_names_are_settled_by_content(read):
    data = read(table([("Nr", "Satz", "Art"), *((i, *row) for i, row in enumerate(ROWS * 2))]))
    assert list(data) == ROWS * 2
    assert len(data.notes) == 3


def test_spellings_of_a_label(read):
    labels = ["1", "1.0", "007", "1.10", "Spam", "spam", "ＳＰＡＭ", "spam", "NA", "NA."]
    with pytest.warns(DataWarning) as warned:
        data = read(table([HEADER, *(("x", label) for label in labels)]))
    assert data.label_counts == {"spam": 4, "1": 2, "007": 1, "1.10": 1, "NA": 1, "NA.": 1}
    assert "are read as one, 'spam'" in str(warned[0].message)
    assert "'NA', 'NA.' look alike" in data.summary()


@pytest.mark.parametrize(
    ("labels", "expected"), [([1, 1.0, 2], [1, 1, 2]), ([1, "1", True], ["1", "1", "True"])]
)
def test_mixed_json_labels(read, labels, expected):
    data = read(json.dumps([{"text": "x", "label": label} for label in labels]), "data.json")
    assert repr(data.labels) == repr(expected)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("text,label\nx,a| b|a\ny,a\nz,\n", {"label_separator": "|"}),
        ("text,label\nx,\"['a', 'b']\"\ny,['a']\nz,[]\n", {}),
        ("id,text,a,b\n5,x,1,1.0\n6,y,TRUE,0\n7,z,0,\n", {}),
        ("text,a,b,c\nx,1,1,1\ny,1,0,1\nz,0,0,1\n", {"label_column": ["a", "b"]}),
    ],
)
def test_multi_label(read, content, options):
    data = read(content, **options)
    assert data.labels == [["a", "b"], ["a"], []]
    assert data.multi_label
    assert data.label_counts == {"a": 2, "b": 1}


def test_ordinary_label_names_are_not_taken_for_joined_ones(read):
    labels = ["Sci/Tech", "very good", "very bad", "good", "R&D", "Arts, Culture", "[spam]"]
    assert read(table([HEADER, *(("x", label) for label in labels)])).labels == labels


def test_half_an_emoji_in_json_is_replaced(read):
    data = read(r'{"text": "\ud83d\ude00 \\ud83d \ud83d", "label": "a"}', "data.jsonl")
    assert data.texts == ["😀 \\ud83d \ufffd"]


# Content, the message, and then the options that it suggests and the rows that they give.
SETTLED = [
    (
        "text,label\nx,a\n卡,b\n".encode("gb18030"),
        r"line 3: not valid utf-8.*gb18030.*cp1252.*utf-16",
        {"encoding": "gb18030"},
        [("x", "a"), ("卡", "b")],
    ),
    ("text,label\né,a\n".encode("cp1252"), "line 2", {"encoding": "cp1252"}, [("é", "a")]),
    ('text,label\n"x\ny",a\nz,\n', "line 4.*--skip-incomplete", {"skip_incomplete": True}, 1),
    ("label,text\na,x\nbroken\n", "line 3.*no text", {"skip_incomplete": True}, [("x", "a")]),
    ('text,label\n"x,a\ny,b\n', "line 2.*--no-quotes", {"quotes": False}, 2),
    ("text,label\nx, y,a\n", "line 2.*--extra-cells", {"extra_cells": "text"}, [("x, y", "a")]),
    ("text,label,\nx,a,\ny,b,\nz,a,?\n", "line 4.*--extra-cells", {"extra_cells": "ignore"}, 3),
    ("text,label,by\nx,a,\ny,a,\nx, y,b,\n", "line 4", {"extra_cells": "text"}, 3),
    ("a long text,a\nsome more,b\nthird one,a\nboth,a,b\n", "line 4", {"extra_cells": "ignore"}, 4),
    ("Beschreibung,Art\nmeine Karte,a\n", "line 1.*--no-header", {"header": False}, 2),
    (
        "lost card,NaN\nhello you,0\nnew card,1\n",
        "line 1.*--no-header",
        {"header": False, "keep_label": "NaN"},
        3,
    ),
    ('text\tlabel\n"x\t\ny"\ta\n', "line 2.*--quotes", {"quotes": True}, [("x\t\ny", "a")]),
    ("body,comment,label\nx,y,a\n", "--text-column", {"text_column": "body"}, [("x", "a")]),
    ("text,topic,intent\nx,a,b\n", "--label-column", {"label_column": "intent"}, [("x", "b")]),
    ("text::label\nx::a\n", "--delimiter", {"delimiter": "::"}, [("x", "a")]),
    ("text,label\nx,a\ny,a|b\n", r"line 3.*--label-separator '\|'", {"label_separator": "none"}, 2),
    ("text,label\nx,a;c\ny,a;b\n", "--label-separator ';'", {"label_separator": ";"}, 2),
    ("text,label\nx,a\ny,b\nz,a b\n", "--label-separator ' '", {"label_separator": " "}, 3),
]


@pytest.mark.parametrize(("content", "message", "options", "expected"), SETTLED)
def test_an_error_names_the_option_that_settles_it(read, content, message, options, expected):
    with pytest.raises(InputError, match=rf"data\.csv.*{message}") as raised:
        read(content)
    assert "\n" not in str(raised.value)
    data = read(content, **options)
    assert (len(data) if isinstance(expected, int) else list(data)) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("absent.csv", None, "No such file"),
        ("empty.csv", "", "no rows"),
        ("header.csv", "text,label\n", "no rows"),
        ("cut.csv.gz", SAVED["data.csv.gz"][:-12], "cut short"),
        ("damaged.csv.gz", SAVED["data.csv.gz"][:12] + b"\xff" * 99, "damaged"),
        ("damaged.csv.zst", b"\x28\xb5\x2f\xfd" + b"\xff" * 99, "damaged"),
        ("late.csv", b"text,label\n" + b"x,a\n" * 5000 + b"\xff,a\n", "line 5002: not valid"),
        ("bad.jsonl", '{"text": "x", "label": 1}\n\n{"text": \n', "line 3: not valid JSON"),
        ("bad.json", '\n[\n{"text": x}]', "line 3: not valid JSON"),
        ("deep.json", "[" * 100_000, "nested too deeply"),
        ("nan.json", '[{"text": "x", "label": NaN}]', "item 1: the row has no label"),
        ("nested.json", '[{"text": "x", "label": {"a": 1}}]', "is not a label"),
        ("fake.parquet", "text,label\n", "as Parquet"),
        ("fake.xlsx", "text,label\n", "as a workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_unusable_files(read, name, content, message):
    with pytest.raises(InputError, match=f"{re.escape(name)}.*{message}"):
        read(content, name)


def test_bad_options(read):
    with pytest.raises(TypeError, match="text_colum'"):
        read(table(), text_colum="text")
    for options, message in [
        ({"format": "xml"}, "--format must be"),
        ({"encoding": "utf-9"}, "not a known encoding"),
        ({"text_column": "body"}, "no column 'body'.*'text', 'label'"),
    ]:
        with pytest.raises(InputError, match=message):
            read(table(), **options)


def test_a_streamed_dataset_pickles_and_notices_a_changed_file(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text(table(), encoding="utf-8")
    data = pickle.loads(pickle.dumps(read_dataset(path, stream=True)))
    assert list(data) == ROWS
    for content in ("text,label\nx,card\n", "text,label\nx,new\n"):
        path.write_text(content)
        with pytest.raises(InputError, match="changed"):
            list(data)


@pytest.mark.parametrize("reader", [lambda path: read_dataset(path, stream=True), read_records])
def test_streaming_takes_constant_memory(tmp_path, reader):
    def peak(rows):
        path = tmp_path / "data.csv"
        path.write_text("text,label\n" + "".join(f"{i:0100},{i % 3}\n" for i in range(rows)))
        tracemalloc.start()
        try:
            assert sum(1 for _ in reader(path)) == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2_000) * 1.5 > peak(20_000)


def test_reading_csv_loads_no_heavy_library(tmp_path):
    (tmp_path / "a.csv").write_text("text,label\nx,a\n")
    code = (
        "import sys, keras_textclf as ktc; ktc.read_dataset(sys.argv[1]);"
        "assert not {'keras', 'pyarrow', 'python_calamine'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.csv"], check=True)


def test_forms(shared_data):
    folder = shared_data / "forms"
    for name, expected in json.loads((folder / "expected.json").read_text("utf-8")).items():
        rows = sorted(zip(expected["texts"], expected["labels"], strict=True))
        assert sorted(read_dataset(folder / name)) == rows, name


def test_wild_files(shared_data):
    folder = shared_data / "wild"
    for entry in json.loads((folder / "MANIFEST.json").read_text(encoding="utf-8")):
        path = folder / entry["file"]
        encoding = {"gbk": "gb18030", "latin-1": "cp1252"}.get(entry["encoding"])
        if encoding:
            with pytest.raises(InputError, match=f"--encoding {encoding}"):
                read_dataset(path)
        data = read_dataset(path, encoding=encoding)
        assert (len(data), data.label_counts) == (entry["rows"], entry["labels"])
        assert data.texts[0] == entry["first_text"]


def test_public_sets(shared_data):
    for path in shared_data.glob("*/test.csv.gz"):
        with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
            rows = [tuple(row) for row in csv.reader(file)][1:]
        if path.parent.name == "goemotions":
            with pytest.raises(InputError, match="--label-separator"):
                read_dataset(path)
            assert len(read_dataset(path, label_separator="|").label_counts) == 28
        else:
            assert list(read_dataset(path)) == rows


TEXTS = st.text(st.sampled_from("ab ,;|\t\"'\n\r\\\x85\u2028\0é卡"), max_size=12)


@settings(max_examples=200)
@given(
    rows=st.lists(st.tuples(TEXTS, st.sampled_from(["x", "y", "007"])), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    order=st.sampled_from([1, -1]),
)
def test_whatever_csv_writes_is_read_back(tmp_path_factory, rows, delimiter, quoting, order):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    written = [row[::order] for row in (HEADER, *rows)]
    path.write_bytes(
        table(written, delimiter=delimiter, quoting=quoting, lineterminator="\r\n").encode()
    )
    try:
        data = read_dataset(path)
        if list(data) == rows:
            return
        message = " ".join(data.notes)
    except InputError as error:
        message = str(error)
    # Only tabs and line breaks together in one TSV cell can look like stray quotes.
    assert delimiter == "\t"
    assert "--quotes" in message
    assert list(read_dataset(path, quotes=True)) == rows


PIECES = [*'ab1,;\t"\n\r []{}:', "text", "label", '"text"', '"label"', "__label__", "sep=", "null"]


@settings(max_examples=400)
@given(
    pieces=st.lists(st.sampled_from(PIECES), max_size=30),
    suffix=st.sampled_from(["csv", "tsv", "txt", "json"]),
)
def test_any_content_is_read_or_refused_in_one_line(tmp_path_factory, pieces, suffix):
    path = tmp_path_factory.getbasetemp() / f"any.{suffix}"
    path.write_bytes("".join(pieces).encode())
    for reader in (read_dataset, read_records):
        try:
            assert all(isinstance(text, str) for text, _ in reader(path))
        except InputError as error:
            assert str(error).startswith(str(path))
            assert "\n" not in str(error)
