import keras
import numpy as np
import pytest
from keras import layers, ops

from keras_textclf.backend import kernels
from keras_textclf.errors import InputError
from keras_textclf.layers.bert import BertEncoder
from keras_textclf.layers.fused import Dense, Dropout
from keras_textclf.layers.transformer import (
    BiasedBlock,
    EncoderBlock,
    LearnedPositions,
    SinusoidalPositions,
)

DIM, HEADS, HIDDEN = 12, 3, 20
X, TARGET = np.random.default_rng(0).normal(size=(2, 3, 7, DIM)).astype("float32")
KEEP = np.arange(7) < np.array([[7], [4], [1]])
numpy = ops.convert_to_numpy


def as_model(function):
    x, keep = keras.Input((None, DIM)), keras.Input((None,), dtype="bool")
    model = keras.Model([x, keep], function(x, keep))
    rng = np.random.default_rng(1)
    model.set_weights([rng.normal(0, 0.4, weight.shape) for weight in model.weights])
    model.compile("adam", "mse")
    return model


def plain_block(activation, norm_first):
    def block(x, keep):
        def attend(x):
            return layers.MultiHeadAttention(HEADS, DIM // HEADS, name="attention")(
                x, x, attention_mask=keep[:, None, :]
            )

        def feed_forward(x):
            hidden = layers.Dense(HIDDEN, activation, name="expand")(x)
            return layers.Dense(DIM, name="contract")(hidden)

        for sublayer, name in ((attend, "attention_norm"), (feed_forward, "feed_forward_norm")):
            norm = layers.LayerNormalization(epsilon=0.01, name=name)
            x = x + sublayer(norm(x)) if norm_first else norm(x + sublayer(x))
        return x

    model = as_model(block)
    names = ["attention", "attention_norm", "expand", "contract", "feed_forward_norm"]
    return model, [weight for name in names for weight in model.get_layer(name).weights]


def in_fused_layout(plain):
    plain = [numpy(array) for array in plain]
    kernel = np.hstack([array.reshape(DIM, DIM) for array in plain[0:6:2]])
    return [kernel, np.concatenate(plain[1:6:2], None), plain[6].reshape(DIM, DIM), *plain[7:]]


def output_and_gradients(model, weights, training, batch=(X, KEEP, TARGET)):
    x, keep, target = map(ops.convert_to_tensor, batch)

    def loss(tensors):
        y = model([tensors[0], keep], training=training)
        return ops.sum(y * target), y

    _, y, gradients = kernels.gradients(model, loss, [x], weights)
    return [numpy(array) for array in (y, *gradients)]


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    ("name", "activation", "norm_first"),
    [
        ("gelu", "gelu", False),
        ("relu", "relu", True),
        ("gelu_tanh", lambda x: ops.gelu(x, approximate=True), False),
    ],
)
def test_block_has_the_outputs_and_gradients_of_plain_layers(
    name, activation, norm_first, training
):
    plain, weights = plain_block(activation, norm_first)
    model = as_model(EncoderBlock(HEADS, HIDDEN, 0.0, 0.0, name, 0.01, norm_first))
    model.set_weights(in_fused_layout(weights))
    expected = output_and_gradients(plain, weights, training)
    actual = output_and_gradients(model, model.weights, training)
    for a, b in zip(actual, expected[:2] + in_fused_layout(expected[2:]), strict=True):
        np.testing.assert_allclose(a, b, atol=2e-5, rtol=2e-5)


def large_batch(rows, length):
    random = np.random.default_rng(length)
    x, target = random.normal(size=(2, rows, length, DIM)).astype("float32")
    return x, np.arange(length) < random.integers(1, length + 1, (rows, 1)), target


@pytest.mark.parametrize("shape", [(3, 200), (9, 67)])
def test_a_large_batch_has_the_outputs_and_gradients_of_plain_layers(shape):
    plain, weights = plain_block("gelu", False)
    model = as_model(EncoderBlock(HEADS, HIDDEN, 0.0, 0.0, "gelu", 0.01))
    model.set_weights(in_fused_layout(weights))
    expected = output_and_gradients(plain, weights, True, large_batch(*shape))
    actual = output_and_gradients(model, model.weights, True, large_batch(*shape))
    for a, b in zip(actual, expected[:2] + in_fused_layout(expected[2:]), strict=True):
        np.testing.assert_allclose(a, b, atol=3e-4, rtol=1e-4)


def test_padding_changes_nothing_even_past_the_position_table():
    model = as_model(BertEncoder(2, HEADS, HIDDEN, max_length=5))
    alone = numpy(model([X[1:2, :4], KEEP[1:2, :4]]))
    np.testing.assert_allclose(numpy(model([X, KEEP]))[1:2, :4], alone, atol=1e-5)
    assert np.isfinite(numpy(model([X, np.zeros_like(KEEP)]))).all()


@pytest.mark.parametrize("rates", [(0.3, 0.0), (0.0, 0.3)])
def test_each_dropout_acts_in_training_only(rates):
    model = as_model(EncoderBlock(HEADS, HIDDEN, *rates))
    for training in (False, True):
        first, second = (numpy(model([X, KEEP], training=training)) for _ in range(2))
        assert np.array_equal(first, second) != training


def test_dropout_keeps_its_rate_and_the_mean():
    y = numpy(Dropout(0.1, seed=0)(np.ones((3, 333, 101), "float32"), training=True))
    assert (y == 0).mean() == pytest.approx(0.1, abs=0.005)
    assert y.mean() == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize("has_bfloat16", [False, True])
def test_only_training_multiplies_in_bfloat16_and_only_where_the_cpu_can(has_bfloat16, monkeypatch):
    monkeypatch.setattr(kernels, "has_bfloat16", lambda: has_bfloat16)
    x, dense = np.random.default_rng(0).normal(size=(5, 400)).astype("float32"), Dense(300)
    exact, trained = (numpy(dense(x, training=training)) for training in (False, True))
    np.testing.assert_allclose(exact, x @ dense.kernel.numpy(), atol=1e-5)
    np.testing.assert_allclose(trained, exact, atol=0.05)
    assert (np.abs(trained - exact).max() > 1e-4) == has_bfloat16


def test_sinusoids_follow_the_paper():
    added = numpy(SinusoidalPositions()(X[..., :5])) - X[..., :5]
    angles = np.arange(7)[:, None] / 10_000 ** (np.array([0, 2, 4]) / 5)
    np.testing.assert_allclose(added[0, :, 0::2], np.sin(angles), atol=1e-5)
    np.testing.assert_allclose(added[0, :, 1::2], np.cos(angles[:, :2]), atol=1e-5)


def test_biased_heads_lean_to_the_word_before_the_word_after_the_start_and_nothing():
    scores = numpy(BiasedBlock(8, HIDDEN)._biased(ops.zeros((1, 8, 5, 5))))[0]
    assert scores[:3].argmax(axis=2).tolist() == [[0, 0, 1, 2, 3], [1, 2, 3, 4, 4], [0] * 5]
    assert not scores[3].any()
    np.testing.assert_array_equal(scores[4:], scores[:4])


def test_layers_train_save_and_reload(tmp_path):
    def stack(x, keep):
        x = LearnedPositions(9)(SinusoidalPositions()(x))
        x = EncoderBlock(HEADS, HIDDEN, 0.2, 0.1, "relu", 0.1, True)(x, keep)
        return BertEncoder(1, HEADS, HIDDEN, 9, activation="gelu_tanh", epsilon=0.2)(x, keep)

    model = as_model(stack)
    before = model.get_weights()
    model.train_on_batch([X, KEEP], TARGET)
    assert not any(map(np.array_equal, before, model.get_weights()))
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(numpy(loaded([X, KEEP])), numpy(model([X, KEEP])))


@pytest.mark.parametrize("kind", [EncoderBlock, BertEncoder])
def test_a_frozen_layer_reloads_frozen(kind, tmp_path):
    sizes = {"depth": 1, "max_length": 9} if kind is BertEncoder else {}
    model = as_model(kind(heads=HEADS, hidden_dim=HIDDEN, **sizes))
    model.layers[-1].trainable = False
    model.compile()
    model.save(tmp_path / "model.keras")
    assert not keras.models.load_model(tmp_path / "model.keras").trainable_weights


def test_heads_must_divide_the_width():
    with pytest.raises(InputError, match="heads=5"):
        EncoderBlock(5, HIDDEN).build(X.shape)
