import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_textclf.data.batches import distinct_ids, few_widths, sorted_batches, training_batches
from keras_textclf.data.splits import Splitter

rows_of = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 30)), min_size=2, max_size=80)


@given(rows_of, st.floats(0.01, 0.9), st.integers(0, 9), st.booleans())
def test_a_split_keeps_every_label_and_never_parts_duplicates(rows, share, seed, multi_label):
    labels, keys = np.array(rows).T
    flags = labels[:, None] >> np.arange(3) & 1 if multi_label else np.eye(5)[labels]
    splitter = Splitter(np.nonzero(flags), keys, seed)
    for held in [splitter.hold_out(round(share * len(rows))), *splitter.folds(3)]:
        train = np.setdiff1d(np.arange(len(rows)), held)
        assert len(train) and len(train) + len(held) == len(rows)
        assert not set(keys[train]) & set(keys[held])
        assert (flags[train].any(axis=0) == flags.any(axis=0)).all()


def test_a_sorted_file_is_split_in_proportion_and_by_seed():
    targets, keys = np.repeat([0, 1, 2], [900, 90, 10]), np.arange(1000)
    held, again, other = (Splitter((keys, targets), keys, s).hold_out(100) for s in (0, 0, 1))
    assert np.bincount(targets[held]).tolist() == [90, 9, 1]
    assert np.array_equal(held, again) and not np.array_equal(held, other)


def test_learned_rows_and_their_duplicates_are_never_held_out():
    rows = np.arange(100)
    splitter = Splitter((rows, rows % 2), rows % 50, 0, learned=rows < 30)
    assert sorted(np.concatenate(splitter.folds(5))) == [*range(30, 50), *range(80, 100)]


@given(st.lists(st.integers(0, 300), min_size=1, max_size=200), st.integers(1, 40), st.booleans())
def test_batches_hold_each_row_once(lengths, size, static):
    lengths, rows = np.array(lengths), np.arange(len(lengths))
    training = training_batches(rows, lengths, size, np.random.default_rng(0))
    predicting = sorted_batches(lengths, 2000, static, size % 2, size)
    for batches in training, predicting:
        assert sorted(np.concatenate(batches)) == rows.tolist()
        assert max(map(len, batches)) <= size
    assert all(len(batch) * lengths[batch].max() <= 2000 for batch in predicting)


@given(st.lists(st.integers(0, 20), min_size=1))
def test_distinct_ids_rebuild_the_batch(ids):
    distinct, index = distinct_ids(np.array([ids]), np.full(21, 3, np.int32))
    assert sorted(distinct) == sorted(set(ids))
    assert distinct[index].tolist() == [ids]


@pytest.mark.parametrize(("worth", "widths"), [(0, [16, 32, 56]), (2000, [32, 56]), (10_000, [56])])
def test_a_width_is_compiled_only_if_it_saves_enough_padding(worth, widths):
    assert few_widths(np.repeat([10, 30, 50], 100), worth) == widths


def test_the_last_text_is_not_left_in_a_batch_of_its_own():
    batches = sorted_batches(np.array([900, 890, 880, 5]), 8192, False, False, None)
    assert [len(batch) for batch in batches] == [4]
