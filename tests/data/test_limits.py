import gzip
import subprocess
import sys
import zipfile

import pytest

from keras_textclf.data.dataset import read_dataset
from keras_textclf.data.limits import MAX_COLUMNS, MAX_LABELS
from keras_textclf.data.readers import binary_files, json_files
from keras_textclf.errors import InputError

UNDER_A_CAP = """
import resource, sys
from keras_textclf import InputError, read_dataset
resource.setrlimit(resource.RLIMIT_AS, (700 << 20, 700 << 20))
try:
    read_dataset(sys.argv[1])
except InputError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
@pytest.mark.parametrize(
    ("name", "start", "piece", "message"),
    [
        ("line.csv", b"text,label\n", b"a", "line 2: longer than the limit"),
        ("line.jsonl", b'{"text": "', b"a", "line 1: longer than the limit"),
        ("line.json", b'[{"text": "', b"a", "line 1: longer than the limit"),
        ("cell.csv", b'text,label\n"', b"a" * 999 + b"\n", "line 2: a cell is past the limit"),
    ],
    ids=["line", "jsonl", "json", "cell"],
)
def test_two_gigabytes_are_refused_under_a_memory_cap(tmp_path, name, start, piece, message):
    path = tmp_path / f"{name}.gz"
    megabyte = gzip.compress(piece * (1_000_000 // len(piece)))
    path.write_bytes(gzip.compress(start) + megabyte * 2000)
    command = [sys.executable, "-c", UNDER_A_CAP, path]
    assert message in subprocess.check_output(command, text=True, timeout=30)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("".join(f"x,{i}\n" for i in range(MAX_LABELS + 1)), "different labels"),
        ("x," + "a" * 1001, "label is past the limit"),
        ("x,a" + "," * MAX_COLUMNS, "columns"),
    ],
    ids=["labels", "label length", "columns"],
)
def test_counts_past_their_limits(tmp_path, rows, message):
    (tmp_path / "data.csv").write_text("text,label\n" + rows)
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path / "data.csv")


def test_formats_that_are_read_whole_have_a_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(binary_files, "MAX_UNPACKED", 100)
    monkeypatch.setattr(json_files, "MAX_JSON", 100)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", "a" * 101)
    (tmp_path / "a.parquet.gz").write_bytes(gzip.compress(b"a" * 101))
    (tmp_path / "a.json").write_text("[\n" + '"a",\n' * 50)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="the limit of"):
            read_dataset(path)
