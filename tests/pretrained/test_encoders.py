import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from keras import ops
from sklearn.decomposition import PCA

from keras_textclf.errors import InputError
from keras_textclf.pretrained.encoders import load_encoder
from keras_textclf.pretrained.families import family_names
from keras_textclf.text.arrays import NUMPY
from tests.checkpoints import FAMILIES, WORDS, random_model, save, tiny_checkpoint, unigram

TEXTS = ["please help my parcel is late 我的钱", "refund", ""]


@pytest.fixture
def folder(tmp_path):
    """Makes a copy of the tiny BERT with other config entries or files; None deletes a file."""

    def make(replaced=None, **changes):
        shutil.copytree(tiny_checkpoint("bert"), tmp_path, dirs_exist_ok=True)
        config = json.loads((tmp_path / "config.json").read_text()) | changes
        for name, text in ({"config.json": json.dumps(config)} | (replaced or {})).items():
            (tmp_path / name).unlink(missing_ok=True)
            if text is not None:
                (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path

    return make


def ids_of(checkpoint, texts):
    return checkpoint.featurizer.pad(NUMPY, checkpoint.featurizer.encode_texts(texts))


def assert_same_states(folder, model, layers=None):
    """From the text on, each side with its own tokenizer."""
    checkpoint = load_encoder(folder, layers)
    ids = ids_of(checkpoint, TEXTS)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer(TEXTS, padding=True, return_tensors="pt")
    with torch.no_grad():
        expected = model.base_model.float()(**inputs)[0][inputs["attention_mask"] > 0]
    np.testing.assert_allclose(checkpoint.hidden_states(ids)[ids > 0], expected, atol=2e-5)


def test_every_family_is_tested():
    assert sorted(FAMILIES) == family_names()


@pytest.mark.parametrize("layers", [None, 2])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_masked_lm_gives_the_states_of_transformers(family, layers):
    folder = tiny_checkpoint(family)
    config = transformers.AutoConfig.from_pretrained(folder)
    config.num_hidden_layers = layers or 3
    if family == "modernbert":
        config.layer_types = config.layer_types[:layers]
    assert_same_states(
        folder, transformers.AutoModel.from_pretrained(folder, config=config), layers
    )


def test_a_bert_with_the_tokenizer_of_another_family(tmp_path):
    """As multilingual MiniLM is."""
    model, tokenizer = random_model("bert", tokenizer=unigram())
    assert_same_states(save(tmp_path, model, tokenizer), model)


def test_a_modernbert_config_as_transformers_4_wrote_it(tmp_path):
    bases = {"global_rope_theta": 50.0, "local_rope_theta": 5.0}
    model, tokenizer = random_model("modernbert", attention_bias=True, **bases)
    path = save(tmp_path, model, tokenizer) / "config.json"
    config = json.loads(path.read_text()) | bases | {"global_attn_every_n_layers": 2}
    del config["layer_types"], config["rope_parameters"]
    path.write_text(json.dumps(config))
    assert_same_states(tmp_path, model)


@pytest.mark.parametrize("activation", ["gelu_new", "relu"])
def test_the_config_decides_activation_and_epsilon(activation, tmp_path):
    model, tokenizer = random_model("bert", hidden_act=activation, layer_norm_eps=0.1)
    assert_same_states(save(tmp_path, model, tokenizer), model)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_sharded_weights_of_half_precision(dtype, tmp_path):
    model, tokenizer = random_model("bert")
    save(tmp_path, model.to(dtype), tokenizer, max_shard_size="5KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    assert_same_states(tmp_path, model)


@pytest.mark.parametrize("zipped", [True, False])
def test_pickled_weights_under_their_old_names(folder, zipped):
    model, _ = random_model("bert", transformers.AutoModelForMaskedLM)
    tensors = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor
        for name, tensor in model.state_dict().items()
    }
    path = folder({"model.safetensors": None})
    torch.save(tensors, path / "pytorch_model.bin", _use_new_zipfile_serialization=zipped)
    if not zipped:
        with pytest.raises(InputError, match=r"before 1\.6.*If you trust it") as refusal:
            load_encoder(path)
        advice = str(refusal.value).rpartition(": ")[2]
        exec(advice, {"torch": torch, "path": path / "pytorch_model.bin"})
    assert_same_states(path, model)


def test_the_code_in_a_pickle_is_not_run(folder, monkeypatch):
    path = folder({"model.safetensors": None})

    class Touches:
        def __reduce__(self):
            return Path.touch, (path / "touched",)

    torch.save({"weight": Touches()}, path / "pytorch_model.bin")
    with pytest.raises(InputError, match="holds more than tensors"):
        load_encoder(path)
    assert not (path / "touched").exists()
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"pip install 'keras_textclf\[torch\]'"):
        load_encoder(path)


def test_a_keras_hub_preset(tmp_path):
    """If this fails after an upgrade, keras-hub has renamed the weights of its encoder layers."""
    import keras_hub

    vocabulary = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]", "a", "b", "##c"]
    backbone = keras_hub.models.BertBackbone(8, 2, 2, 4, 6, max_sequence_length=9)
    rng = np.random.default_rng(0)
    backbone.set_weights([rng.normal(size=weight.shape) for weight in backbone.weights])
    backbone.save_to_preset(str(tmp_path))
    keras_hub.tokenizers.BertTokenizer(vocabulary, lowercase=True).save_to_preset(str(tmp_path))
    checkpoint = load_encoder(tmp_path)
    ids = ids_of(checkpoint, ["B Ac z", "b"])
    assert ids.tolist() == [[1, 6, 5, 7, 3, 2], [1, 6, 2, 0, 0, 0]]
    inputs = {"token_ids": ids, "segment_ids": 0 * ids, "padding_mask": np.sign(ids)}
    expected = ops.convert_to_numpy(backbone(inputs)["sequence_output"])[ids > 0]
    np.testing.assert_allclose(checkpoint.hidden_states(ids)[ids > 0], expected, atol=2e-5)
    assert len(load_encoder(tmp_path, layers=1).encoder.blocks) == 1
    with pytest.raises(InputError, match=r"'bert_bsae': it is not a folder.*bert_base_en"):
        load_encoder("bert_bsae")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"model_type": "t5"}, "architecture is t5, and those that can be read are bert, "),
        ({"hidden_act": "mish"}, "hidden_act"),
        ({"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ({"is_decoder": True}, "is_decoder"),
        ({"num_hidden_layers": 4}, "weights lack encoder.layer.3"),
        ({"replaced": {"tokenizer_config.json": '{"tokenizer_class": "XLM"}'}}, "is XLM"),
        ({"replaced": {"model.safetensors": "damaged"}}, "header"),
        ({"replaced": {"model.safetensors": None}}, "no model.safetensors"),
        ({"replaced": {"config.json": None}}, "no config.json"),
        ({"replaced": {"config.json": '{"model_type": "bert"}'}}, "lack 'num_hidden_layers'"),
    ],
)
def test_an_unusable_folder_gives_one_line(folder, changes, reason):
    with pytest.raises(InputError, match=rf"\Acannot load the encoder .*{reason}.*\Z"):
        load_encoder(folder(**changes))


def test_more_layers_than_there_are():
    with pytest.raises(InputError, match="layers is 4, but it has only 3"):
        load_encoder(tiny_checkpoint("bert"), layers=4)


@pytest.mark.parametrize(("count", "dim"), [(12, 4), (3, 8), (1, 200)])
def test_word_vectors_are_principal_components(count, dim):
    tiny = load_encoder(tiny_checkpoint("bert"))
    words = [word + "s" * (number % 3) for number, word in enumerate(WORDS[:count])]
    vectors = tiny.word_vectors(words, dim)
    assert (vectors.shape, vectors.dtype) == ((count, dim), "float32")
    rank = min(dim, count - 1)
    np.testing.assert_allclose(vectors[:, rank:], 0, atol=1e-5)
    if rank:
        pooled = [tiny.hidden_states(ids_of(tiny, [word]))[0].mean(axis=0) for word in words]
        expected = PCA(rank, svd_solver="full").fit_transform(pooled)
        signs = np.sign(expected[0] * vectors[0, :rank])
        np.testing.assert_allclose(vectors[:, :rank], expected * signs, atol=1e-3)
