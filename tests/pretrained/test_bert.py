import json
from pathlib import Path

import keras_hub
import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from keras import ops
from sklearn.decomposition import PCA

from keras_textclf.errors import InputError
from keras_textclf.pretrained.bert import encoder_vectors, load_bert

REPOSITORY = "google/bert_uncased_L-2_H-128_A-2"
IDS = np.array([[1, 7, 5, 6, 4, 2], [1, 6, 2, 0, 0, 0]], "int32")


@pytest.fixture(scope="module")
def files():
    names = ("config.json", "vocab.txt", "model.safetensors")
    try:
        return {name: Path(hf_hub_download(REPOSITORY, name)) for name in names}
    except OSError as error:
        pytest.skip(f"cannot download {REPOSITORY}: {error}")


@pytest.fixture(scope="module")
def tiny(files):
    return load_bert(f"hf://{REPOSITORY}")


@pytest.fixture
def folder(files, tmp_path):
    """Makes a copy of the tiny BERT with other files or config entries."""

    def make(replaced=None, **changes):
        config = json.loads(files["config.json"].read_text()) | changes
        texts = {"config.json": json.dumps(config)} | (replaced or {})
        for name, text in texts.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        for name in files.keys() - texts:
            (tmp_path / name).symlink_to(files[name])
        return tmp_path

    return make


def states(checkpoint, ids=IDS):
    return ops.convert_to_numpy(checkpoint.encoder()(checkpoint.word_table[ids], ids > 0))[ids > 0]


def backbone_states(backbone):
    inputs = {"token_ids": IDS, "segment_ids": 0 * IDS, "padding_mask": np.sign(IDS)}
    return ops.convert_to_numpy(backbone(inputs)["sequence_output"])[IDS > 0]


def test_states_are_the_backbones_with_the_activation_that_the_config_states(tiny, folder):
    backbone = keras_hub.models.BertBackbone.from_preset(f"hf://{REPOSITORY}")
    tanh = load_bert(folder(hidden_act="gelu_new"))
    np.testing.assert_allclose(states(tanh), backbone_states(backbone), atol=2e-5)
    for block in backbone.transformer_layers:
        block._feedforward_intermediate_dense.activation = lambda x: ops.gelu(x, approximate=False)
    np.testing.assert_allclose(states(tiny), backbone_states(backbone), atol=2e-5)
    assert np.abs(states(tiny) - states(tanh)).max() > 2e-4


def test_vocabulary_and_sizes(tiny):
    assert (tiny.vocabulary[101], tiny.lowercase, tiny.max_length) == ("[CLS]", True, 512)
    assert tiny.word_table.shape == (len(tiny.vocabulary), 128) == (30522, 128)


def test_encoders_share_no_weights(tiny):
    before = states(tiny)
    encoder = tiny.encoder(dropout=0.3, name="mine")
    encoder.set_weights([0 * weight for weight in encoder.get_weights()])
    assert (encoder.name, encoder.blocks[0].dropout) == ("mine", 0.3)
    np.testing.assert_array_equal(states(tiny), before)


def test_a_vocabulary_with_capitals_is_cased(folder):
    checkpoint = load_bert(folder({"vocab.txt": "[UNK]\n\u2028\nThe\n"}, layer_norm_eps=1e-5))
    assert (checkpoint.vocabulary, checkpoint.lowercase) == (["[UNK]", "\u2028", "The"], False)
    assert checkpoint.encoder().blocks[0].epsilon == 1e-5


def test_the_tokenizer_config_decides_case(folder):
    assert not load_bert(folder({"tokenizer_config.json": '{"do_lower_case": false}'})).lowercase


def test_a_keras_hub_preset(tmp_path):
    vocabulary = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]", "a", "b", "##c"]
    backbone = keras_hub.models.BertBackbone(8, 1, 2, 4, 6, max_sequence_length=9)
    rng = np.random.default_rng(0)
    backbone.set_weights([rng.normal(size=weight.shape) for weight in backbone.weights])
    backbone.save_to_preset(str(tmp_path))
    keras_hub.tokenizers.BertTokenizer(vocabulary, lowercase=True).save_to_preset(str(tmp_path))
    checkpoint = load_bert(tmp_path)
    assert (checkpoint.vocabulary, checkpoint.lowercase) == (vocabulary, True)
    np.testing.assert_allclose(states(checkpoint), backbone_states(backbone), atol=2e-5)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"model_type": "roberta"}, "roberta, not BERT"),
        ({"hidden_act": "mish"}, "hidden_act"),
        ({"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ({"replaced": {"tokenizer_config.json": '{"tokenizer_class": "XLM"}'}}, "is XLM"),
        ({"replaced": {"model.safetensors": "damaged"}}, "header"),
    ],
)
def test_an_unusable_folder_gives_one_line(folder, changes, reason):
    with pytest.raises(InputError, match=rf"\Acannot load the BERT preset .*{reason}.*\Z"):
        load_bert(folder(**changes))


def test_an_unknown_name():
    with pytest.raises(InputError, match="'bert_bsae': it is not a folder"):
        load_bert("bert_bsae")


@pytest.mark.parametrize(("count", "dim"), [(12, 4), (3, 8), (1, 200)])
def test_encoder_vectors_are_principal_components(tiny, count, dim):
    pieces = [[101, *range(2000 + i, 2001 + i + i % 3), 102] for i in range(count)]
    vectors = encoder_vectors(tiny, pieces, dim)
    assert (vectors.shape, vectors.dtype) == ((count, dim), "float32")
    rank = min(dim, count - 1)
    np.testing.assert_allclose(vectors[:, rank:], 0, atol=1e-5)
    if rank:
        pooled = [states(tiny, np.array([ids])).mean(axis=0) for ids in pieces]
        expected = PCA(rank, svd_solver="full").fit_transform(pooled)
        signs = np.sign(expected[0] * vectors[0, :rank])
        np.testing.assert_allclose(vectors[:, :rank], expected * signs, atol=1e-3)
