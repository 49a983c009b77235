import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import keras_textclf as ktc
from keras_textclf.export.four_bits import as_four_bits
from keras_textclf.transform import compression
from keras_textclf.transform.encoder_shapes import Shape, is_cut, needs_compression, shape_within
from keras_textclf.transform.pruning import estimated_size
from keras_textclf.transform.rounding import rounded_kernel, rounded_table
from keras_textclf.transform.surgery import checkpoint_of
from tests.checkpoints import tiny_checkpoint
from tests.samples import four_bit_encoder, tickets, trained

NEW_ROWS = tickets(60, seed=1)


@given(st.integers(0, 1000), st.sampled_from([64, 130]), st.booleans())
def test_a_rounded_kernel_fits_four_bits_and_errs_less_than_plain_rounding(seed, rows, has_dead):
    random = np.random.default_rng(seed)
    inputs = np.float32(random.normal(size=(500, 8)) @ random.normal(size=(8, rows)))
    kernel = np.float32(random.normal(size=(rows, 256)) * random.uniform(0.1, 2, 256))
    kernel[:, :3] *= 0 if has_dead else 1
    rounded = rounded_kernel(kernel, inputs.T @ inputs)
    levels, scales = as_four_bits(rounded, axis=0)
    np.testing.assert_allclose(levels * scales, rounded, atol=1e-5)
    assert as_four_bits(kernel, axis=0) is None
    plain = np.rint(kernel / scales).clip(-7, 7) * scales
    assert np.abs(inputs @ (rounded - kernel)).mean() < np.abs(inputs @ (plain - kernel)).mean() / 2


def test_a_rounded_table_has_one_scale():
    table = np.random.default_rng(0).standard_normal((600, 32), np.float32)
    rounded = rounded_table(table, usage=np.ones(600))
    assert len(as_four_bits(rounded, axis=None)[1]) == 1
    assert np.square(rounded - table).mean() < 0.02


@pytest.mark.parametrize("family", ["bert", "modernbert"])
@pytest.mark.parametrize("options", [{}, {"trainable": False}, {"frozen_layers": 1}])
def test_what_adds_nothing_goes_without_changing_an_answer(family, options, tmp_path):
    texts, labels = tickets()
    model = ktc.build_bert(texts, labels, preset=tiny_checkpoint(family), **options)
    kernel, random = model.logits_layer.kernel, np.random.default_rng(0)
    kernel.assign(random.normal(0, 0.05, kernel.shape))
    model.calibration.temperature.assign(1.5)
    for block in checkpoint_of(model).encoder.blocks:
        block.contract.kernel.assign(block.contract.kernel * (np.arange(24) % 3 > 0)[:, None])
    smaller = compression._reduced(model, Shape(depth=3, hidden_dim=16, table_dim=16), texts)
    assert checkpoint_of(smaller).encoder.blocks[0].contract.kernel.shape == (16, 16)
    smaller.save(tmp_path / "m.keras")
    found, expected = ktc.load_model(tmp_path / "m.keras").predict(texts), model.predict(texts)
    assert expected.std(axis=0).min() > 1e-3
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_less_room_never_gives_a_larger_encoder():
    model = trained("bert")
    assert not needs_compression(model, 5_000_000)
    assert needs_compression(model, 1_500_000)
    shapes = [shape_within(model, limit) for limit in range(1_500_000, 300_000, -10_000)]
    bodies = [shape[:2] if shape else (0, 0) for shape in shapes]
    assert bodies == sorted(bodies, reverse=True)
    assert (bodies[0], bodies[-1]) == ((2, 512), (0, 0))


@pytest.mark.parametrize("suffix", [".tflite", ".onnx"])
def test_a_file_holds_four_bit_weights_at_no_further_loss(suffix, tmp_path):
    model, (texts, _) = four_bit_encoder(), NEW_ROWS
    path = model.export(tmp_path / f"m{suffix}", quantize=True)
    assert estimated_size(model, quantize=True) < model.count_params() / 2 + 1_000_000
    assert path.stat().st_size < estimated_size(model, quantize=True) + 50_000
    np.testing.assert_allclose(
        ktc.load_export(path).predict(texts), model.predict(texts), atol=0.03
    )
    assert np.abs(model.predict(texts) - trained("bert").predict(texts)).mean() < 0.03


@pytest.mark.parametrize(("limit", "architecture"), [(600_000, "bert"), (340_000, "rcnn")])
def test_an_encoder_fits_any_size_and_keeps_its_answers(limit, architecture, tmp_path):
    model, (texts, labels) = trained("bert"), NEW_ROWS
    assert architecture == "rcnn" or is_cut(model, shape_within(model, limit))
    shrunk = ktc.shrink(model, limit, texts, labels, unlabeled=tickets(300, seed=2)[0], verbose=0)
    assert shrunk.model.description.architecture == architecture
    assert shrunk.export(tmp_path / "m.tflite").stat().st_size <= limit
    assert shrunk.after >= shrunk.before - 0.05 > 0.85


@pytest.mark.parametrize("limit", [1_200_000, 2_400_000])
def test_a_saved_encoder_asks_for_texts_and_keeps_their_words(limit, tmp_path):
    trained("bert").save(tmp_path / "m.keras")
    model = ktc.load_model(tmp_path / "m.keras")
    with pytest.raises(ktc.InputError, match="Give some like those that it learned, as unlabeled"):
        ktc.shrink(model, "500KB")
    shrunk = ktc.shrink(model, limit, *NEW_ROWS, unlabeled=tickets(60, seed=2)[0])
    assert shrunk.size <= limit
    assert ("4-bit weights" in str(shrunk)) == (limit < 2_000_000)
    pieces = shrunk.model.tokenize(NEW_ROWS[0])["pieces"]
    assert (pieces > 0).sum() == (model.tokenize(NEW_ROWS[0])["pieces"] > 0).sum()
    assert shrunk.after >= shrunk.before - 0.05 > 0.85
