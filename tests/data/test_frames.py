"""Tables in memory, in `read_dataset` and wherever texts and labels are taken."""

import datasets
import numpy as np
import pandas
import polars
import pyarrow
import pytest

from keras_textclf.data.dataset import DataWarning, read_dataset
from keras_textclf.data.examples import Examples, as_list, as_texts
from keras_textclf.errors import InputError

TEXTS, LABELS = ["lost my card", "good morning", "new card"], ["card", "hello", "card"]
COLUMNS = {"id": [7, 8, 9], "Review Text": TEXTS, "category": LABELS}
FRAMES = {
    "pandas": pandas.DataFrame,
    "polars": polars.DataFrame,
    "arrow": pyarrow.table,
    "datasets": datasets.Dataset.from_dict,
}
TABLES = FRAMES | {"dicts": lambda columns: pyarrow.table(columns).to_pylist()}
each_frame = pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
each_table = pytest.mark.parametrize("frame", TABLES.values(), ids=TABLES)


@each_table
def test_columns_are_chosen_as_in_files(frame):
    for stream in (False, True):
        data = read_dataset(frame(COLUMNS), stream=stream)
        assert (data.texts, data.labels, data.text_columns) == (TEXTS, LABELS, ["Review Text"])
    assert read_dataset(frame(COLUMNS), label_column="id").labels == [7, 8, 9]
    assert Examples(frame(COLUMNS)).in_memory() == (TEXTS, LABELS)
    assert Examples(frame(COLUMNS), [1, 2, 1]).in_memory() == (TEXTS, [1, 2, 1])
    assert as_texts(frame(COLUMNS)) == TEXTS
    assert as_texts(frame(COLUMNS), columns=["category"]) == LABELS


@each_table
def test_lists_and_missing_labels(frame):
    lists = [["a", "b"], [], ["a"]]
    assert read_dataset(frame({"text": TEXTS, "labels": lists})).labels == lists
    gaps = frame({"text": TEXTS, "label": [1, None, 0]})
    with pytest.raises(InputError, match=r"row 2.*read_dataset\(data, skip_incomplete="):
        Examples(gaps)
    with pytest.warns(DataWarning):
        assert repr(read_dataset(gaps, skip_incomplete=True).labels) == "[1, 0]"


def test_what_only_pandas_holds():
    frame = pandas.DataFrame({"text": ["x", 7, "z"], "label": pandas.Categorical(LABELS)})
    assert list(read_dataset(frame.set_index("label")))[1] == ("7", "hello")
    assert read_dataset(pandas.DataFrame(zip(LABELS, TEXTS, strict=True))).labels == LABELS
    arrays = frame.assign(label=[np.array(["a", "b"]), ("a",), {"b"}])
    assert read_dataset(arrays).labels == [["a", "b"], ["a"], ["b"]]


def test_class_names_are_kept(tmp_path):
    names = datasets.ClassLabel(names=["card", "hello"])
    features = datasets.Features(
        text=datasets.Value("string"), label=names, every=datasets.Sequence(names)
    )
    columns = {"text": [*TEXTS, "hidden"], "label": [0, 1, 0, -1], "every": [[0, 1], [1], [], []]}
    data = datasets.Dataset.from_dict(columns, features=features)
    data.to_parquet(tmp_path / "a.parquet")
    for source in (data, data.to_iterable_dataset(), tmp_path / "a.parquet"):
        with pytest.warns(DataWarning, match="Row 4: skipped"):
            assert read_dataset(source, skip_incomplete=True).labels == LABELS
        assert read_dataset(source, label_column="every").labels[0] == ["card", "hello"]
    assert read_dataset(data.select([1, 0])).labels == ["hello", "card"]
    with pytest.raises(InputError, match="splits 'train'"):
        read_dataset(datasets.DatasetDict(train=data))


@each_frame
def test_a_frame_as_labels(frame):
    assert as_list(frame({"label": LABELS}), "labels") == LABELS
    several = {"spam": [1, 0, 1], "ad": [1, None, 0]}
    assert as_list(frame(several), "labels") == [["spam", "ad"], [], ["spam"]]
    one_hot = {"spam": [True, False], "ham": [False, True]}
    assert as_list(frame(one_hot), "labels") == ["spam", "ham"]
    shares = as_list(frame({"a": [0.25], "b": [0.75]}), "labels")
    np.testing.assert_array_equal(shares, [[0.25, 0.75]])
    with pytest.raises(InputError, match="give one of them"):
        as_list(frame(COLUMNS), "labels")


def test_arrays_and_unnamed_frames_as_labels():
    assert as_list(np.array([LABELS]).T, "labels") == LABELS
    np.testing.assert_array_equal(as_list(pandas.DataFrame(np.eye(2)), "labels"), np.eye(2))


@each_frame
def test_two_columns_are_no_token_lists(frame):
    with pytest.raises(InputError, match="text_column"):
        as_texts(frame({"Frage": TEXTS, "Antwort": TEXTS[::-1]}))


@pytest.mark.parametrize("data", [None, 3, pandas.Series(TEXTS), polars.LazyFrame(COLUMNS)])
def test_what_is_no_table(data):
    with pytest.raises(InputError, match="expected a path"):
        read_dataset(data)
