import functools
import json

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from hypothesis import example, given, settings
from hypothesis import strategies as st

import keras_textclf as ktc
from keras_textclf.export.one_text import PlainText, featurize_one
from keras_textclf.text.arrays import NUMPY
from keras_textclf.text.unicode import word_folding
from tests.samples import exported, trained


@pytest.fixture
def path():
    return exported("fasttext", ".tflite", False)


def test_several_texts_at_once_are_refused(path):
    run = Interpreter(str(path)).get_signature_runner("serving_default")
    with pytest.raises(RuntimeError, match="RESHAPE"):
        run(text=np.frombuffer(b"refundparcel", np.uint8).reshape(2, -1))


def test_the_label_names_come_with_every_answer(path):
    run = Interpreter(str(path)).get_signature_runner("serving_default")
    metadata = run(text=np.frombuffer(b"a", np.uint8)[None])["metadata"]
    assert json.loads(metadata.tobytes())["label_names"] == trained("fasttext").label_names


def test_every_buffer_is_aligned(path):
    content = path.read_bytes()
    start = np.frombuffer(content, np.uint8).ctypes.data
    buffers = schema.ModelT.InitFromPackedBuf(content, 0).buffers
    offsets = [buffer.data.ctypes.data - start for buffer in buffers if buffer.data is not None]
    assert {offset % 16 for offset in offsets} == {0}


def test_xnnpack_takes_part(path):
    lite = Interpreter(str(path))
    lite.allocate_tensors()
    assert "DELEGATE" in {op["op_name"] for op in lite._get_ops_details()}


PARTS = ["refund", "Parcel", "refunds", " 12", *"a7@  \t\0\1.!,':_é"]


@pytest.mark.parametrize("build", [ktc.build_fasttext, ktc.build_textcnn])
def test_the_short_way_gives_the_same_ids(build):
    model = build(["refund, a Parcel.", "a refund !", "parcel a a"] * 2, [0, 1] * 3, max_length=14)
    ((name, featurizer),) = model.featurizers.items()
    spec = tf.TensorSpec([None], tf.uint8)
    run = tf.function(functools.partial(featurize_one, model), [spec], autograph=False)

    @settings(max_examples=400)
    @given(st.lists(st.sampled_from(PARTS), max_size=6).map("".join))
    @example("," * 15)
    @example("1 234")
    def check(text):
        inputs, cut = run(np.frombuffer(text.encode(), np.uint8))
        ids = featurizer.encode_texts([text])
        assert inputs[name].numpy().tolist() == featurizer.pad(NUMPY, ids).tolist()
        assert cut.numpy().tolist() == featurizer.is_cut(ids.lengths).tolist()

    check()


@pytest.mark.parametrize(
    ("text", "is_plain"),
    [
        (b"Note: it's late!", True),
        (b"a . b\n\0\0", True),
        (b"a 12 b", True),
        (b"," * 16, True),
        (b"," * 17, False),
        *[
            (text, False)
            for text in (b"", b" a", b"a\0b", b"a.b", b"a:b", b"a1", b"1 2 3 4", b"caf\xc3\xa9")
        ],
    ],
)
def test_which_texts_take_the_short_way(text, is_plain):
    found = PlainText(tf.constant(np.frombuffer(text, np.uint8)), word_folding(), limit=16)
    assert bool(found.is_odd) != is_plain


def test_plain_text_takes_few_ops():
    """Each costs about half a microsecond, which is most of a small model's time."""
    path = exported("textcnn", ".tflite", False)
    graphs = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0).subgraphs
    options = [op.builtinOptions for op in graphs[0].operators]
    (branch,) = (option for option in options if isinstance(option, schema.IfOptionsT))
    assert len(options) + len(graphs[branch.elseSubgraphIndex].operators) < 110
