"""Each fast layer against the plain Keras layers that it replaces: outputs and gradients."""

from types import SimpleNamespace

import keras
import numpy as np
import pytest
from keras import ops

from keras_textclf.backend import kernels
from keras_textclf.layers.bag import WeightedBag
from keras_textclf.layers.characters import Backwards
from keras_textclf.layers.convolution import ConvMaxPool, PooledConv, TokenConv
from keras_textclf.layers.pooling import AttentionPooling, FinalStates, ProjectedMaxPool
from keras_textclf.layers.recurrent import BiLSTM, Contexts

RANDOM = np.random.default_rng(0)
ROWS = ops.convert_to_tensor(RANDOM.normal(size=(40, 6)).astype("float32"))
INDEX = ops.convert_to_tensor(RANDOM.permutation(np.arange(28) % 20).reshape(4, 7).astype("int32"))
KEEP = ops.convert_to_tensor(np.arange(7) < np.array([7, 1, 4, 6])[:, None])
ONES = ops.cast(KEEP, "float32")[..., None]


def numpy(tensor):
    return ops.convert_to_numpy(tensor)


def differentiate(layer, function):
    def loss(tensors):
        output = function(tensors[0])
        return ops.sum(ops.sin(output)), output

    owner = SimpleNamespace(
        variables=layer.variables,
        non_trainable_variables=[],
        optimizer=SimpleNamespace(variables=[]),
    )
    _, output, gradients = kernels.gradients(owner, loss, [ROWS], layer.trainable_variables)
    return [numpy(tensor) for tensor in (output, *gradients)]


def assert_same(fast, run_fast, plain, run_plain, atol=1e-5):
    run_fast(ROWS, False), run_plain(ROWS)
    fast.set_weights([RANDOM.normal(size=w.shape) / 2 for w in fast.weights])
    plain.set_weights(fast.get_weights())
    expected = differentiate(plain, run_plain)
    np.testing.assert_allclose(numpy(run_fast(ROWS, False)), expected[0], atol=atol)
    for ours, theirs in zip(
        differentiate(fast, lambda r: run_fast(r, True)), expected, strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=10 * atol)


def embedded(rows):
    return ops.take(rows, INDEX, axis=0) * ONES


@pytest.fixture(params=[False, True], ids=["cpu_path", "gpu_path"])
def either_path(request, monkeypatch):
    monkeypatch.setattr(kernels, "on_gpu", lambda: request.param)


@pytest.mark.parametrize("size", [1, 2, 5])
def test_convolution_with_max_pooling(size, either_path):
    fast = ConvMaxPool(5, size)
    plain = keras.layers.Conv1D(5, size, padding="same", activation="relu")
    assert_same(
        fast,
        lambda rows, training: fast(rows, INDEX, KEEP, training=training),
        plain,
        lambda rows: ops.max(plain(embedded(rows)) * ONES, axis=1),
    )


def test_convolution(either_path):
    fast, plain = TokenConv(5, 7), keras.layers.Conv1D(5, 7, padding="same", activation="relu")
    assert_same(fast, lambda r, _: fast(r, INDEX, KEEP), plain, lambda r: plain(embedded(r)))


@pytest.mark.parametrize("size", [3, 4, 7])
def test_convolution_of_a_sequence(size, either_path):
    fast = TokenConv(5, size)
    plain = keras.layers.Conv1D(5, size, padding="same", activation="relu")
    assert_same(
        fast,
        lambda rows, training: fast(ops.take(rows, INDEX, axis=0), None, KEEP, training=training),
        plain,
        lambda rows: plain(embedded(rows)),
        atol=1e-4,
    )


@pytest.mark.parametrize("pool", [2, 3, 8])
@pytest.mark.parametrize("is_sequence", [False, True])
def test_convolution_with_pooling(pool, is_sequence, either_path):
    fast = PooledConv(5, 4, pool_size=pool)
    plain = keras.layers.Conv1D(5, 4, padding="same", activation="relu")

    def run_fast(rows, training):
        given = (ops.take(rows, INDEX, axis=0), None) if is_sequence else (rows, INDEX)
        maxima, mask = fast(*given, KEEP, training=training)
        np.testing.assert_array_equal(numpy(mask), numpy(KEEP)[:, ::pool])
        return maxima

    def run_plain(rows):
        padded = ops.pad(plain(embedded(rows)) * ONES, [(0, 0), (0, -7 % pool), (0, 0)])
        return ops.max(ops.reshape(padded, (4, -1, pool, 5)), axis=2)

    assert_same(fast, run_fast, plain, run_plain, atol=1e-4)


def test_one_text_gets_the_states_that_it_has_in_a_batch():
    layer = BiLSTM(3)
    index = ops.convert_to_tensor(RANDOM.integers(40, size=(3, 110), dtype="int32"))
    keep = ops.convert_to_tensor(np.arange(110) < np.array([[110], [50], [0]]))
    batch = numpy(ops.concatenate(layer(ROWS, index, keep), axis=-1))
    for row in range(len(batch)):
        alone = layer(ROWS, index[row : row + 1], keep[row : row + 1])
        np.testing.assert_allclose(numpy(ops.concatenate(alone, axis=-1))[0], batch[row], atol=1e-5)


@pytest.mark.parametrize("indexed", [True, False])
def test_bidirectional_lstm(either_path, indexed):
    def run(rows, training):
        tokens = (rows, INDEX) if indexed else (ops.take(rows, INDEX, axis=0), None)
        return ops.concatenate(fast(*tokens, KEEP, training=training), axis=-1)

    fast = BiLSTM(3)
    plain = keras.layers.Bidirectional(keras.layers.LSTM(3, return_sequences=True))
    assert_same(fast, run, plain, lambda rows: plain(embedded(rows), mask=KEEP) * ONES)


def test_final_states():
    fast, plain = BiLSTM(3), keras.layers.Bidirectional(keras.layers.LSTM(3))
    assert_same(
        fast,
        lambda rows, training: FinalStates()(*fast(rows, INDEX, KEEP, training=training), KEEP),
        plain,
        lambda rows: plain(embedded(rows), mask=KEEP),
    )


def test_projection_of_a_sequence_beside_looked_up_rows():
    fast, plain = ProjectedMaxPool(5), keras.layers.Dense(5, activation="tanh")

    def joined(rows):
        return ops.concatenate([ops.cos(embedded(rows)), embedded(rows)], axis=-1)

    assert_same(
        fast,
        lambda rows, training: fast(ops.cos(embedded(rows)), KEEP, rows, INDEX, training=training),
        plain,
        lambda rows: ops.max(plain(joined(rows)) + 9 * (ONES - 1), axis=1),
    )


def test_a_word_is_not_in_its_own_contexts():
    layer = Contexts(3)
    other = numpy(INDEX).copy()
    other[0, 3] = 39
    before, after = (numpy(layer(ROWS, i, KEEP))[0] for i in (INDEX, ops.convert_to_tensor(other)))
    changed = ~np.isclose(before, after)
    assert changed[:, :3].any(axis=1).tolist() == [False] * 4 + [True] * 3
    assert changed[:, -3:].any(axis=1).tolist() == [True] * 3 + [False] * 4


def test_attention_follows_the_paper_and_skips_padding():
    layer, x = AttentionPooling(), embedded(ROWS)
    layer(x, KEEP)
    layer.set_weights([query := RANDOM.normal(size=(6, 1))])
    vector, weights = map(numpy, layer(x, KEEP))
    scores = np.exp(np.tanh(numpy(x)) @ query)[..., 0] * numpy(KEEP)
    np.testing.assert_allclose(weights, scores / scores.sum(axis=1, keepdims=True), atol=1e-5)
    np.testing.assert_allclose(vector, np.tanh((weights[..., None] * numpy(x)).sum(1)), atol=1e-5)


def test_the_bag_is_a_weighted_sum_in_which_missing_features_lower_the_scale():
    weights = np.array([[0], [1], [2], [3]], "float32")
    ids = np.array([[[2, 3], [3, 3]], [[2, 0], [0, 0]]], "int32")
    rows = numpy(ROWS)[:4]
    expected = [(2 * rows[2] + 9 * rows[3]) / 31**0.5, 2 * rows[2] / (2**2 + 5**2) ** 0.5]
    np.testing.assert_allclose(
        numpy(WeightedBag(5.0)(rows, weights, ids, ids)), expected, atol=1e-4
    )


def test_backwards_reverses_only_the_text():
    index = np.array([[1, 2, 3, 0], [4, 0, 0, 0], [0, 0, 0, 0]], "int32")
    assert numpy(Backwards()(index, index > 0)).tolist() == [[3, 2, 1, 0], [4, 0, 0, 0], [0] * 4]
