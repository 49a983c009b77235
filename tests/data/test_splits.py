import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from keras_textclf.data.batches import distinct_ids, sorted_batches, training_batches
from keras_textclf.data.splits import folds, hold_out

rows_of = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 30)), min_size=2, max_size=80)


@given(rows_of, st.floats(0.01, 0.9), st.integers(0, 9), st.booleans())
def test_a_split_keeps_every_label_and_never_parts_duplicates(rows, share, seed, multi_label):
    labels, keys = np.array(rows).T
    targets = (labels[:, None] >> np.arange(3) & 1).astype(np.uint8) if multi_label else labels
    for train, held in [hold_out(targets, keys, share, seed), *folds(targets, keys, 3, seed)]:
        assert sorted([*train, *held]) == list(range(len(rows))) and len(train)
        assert not set(keys[train]) & set(keys[held])
        if multi_label:
            assert (targets[train].any(axis=0) == targets.any(axis=0)).all()
        else:
            assert set(labels[train]) == set(labels)


def test_a_sorted_file_is_split_in_proportion_and_by_seed():
    targets, keys = np.repeat([0, 1, 2], [900, 90, 10]), np.arange(1000)
    held = hold_out(targets, keys, 0.1, seed=0)[1]
    assert np.bincount(targets[held]).tolist() == [90, 9, 1]
    assert np.array_equal(held, hold_out(targets, keys, 0.1, seed=0)[1])
    assert not np.array_equal(held, hold_out(targets, keys, 0.1, seed=1)[1])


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
