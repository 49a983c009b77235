import json
import shutil
import socket
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

import keras_textclf as ktc
from keras_textclf.errors import ExportError, InputError
from keras_textclf.export import exporting
from keras_textclf.export.decoding import (
    ByteLimit,
    codes_of_bytes,
    codes_of_one_text,
    codes_of_strings,
)
from keras_textclf.runtime.formats import FORMATS
from keras_textclf.runtime.versions import publish
from keras_textclf.text.arrays import NUMPY, code_points
from keras_textclf.text.ragged import keep_ends
from tests.samples import build_tiny, label_of, tickets, trained

TEXTS, LABELS = tickets()


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    return trained("fasttext").export(tmp_path_factory.mktemp("models") / "tickets" / "7")


PARTS = st.one_of(st.binary(max_size=3), st.text(max_size=3).map(str.encode))


def padded(texts):
    return np.array(texts, bytes).view(np.uint8).reshape(len(texts), -1)


def decoded_by_each(texts, limit):
    """The code points that the three formats' decoders give."""
    alone = [codes_of_one_text(np.frombuffer(text, np.uint8), limit) for text in texts]
    batches = codes_of_bytes(padded(texts), limit), codes_of_strings(tf.constant(texts), limit)
    return [np.concatenate(alone), *(codes.numpy() for codes in batches)]


@given(st.lists(st.lists(PARTS, max_size=8).map(b"".join), min_size=1, max_size=3))
def test_every_runtime_decodes_bytes_alike(texts):
    expected = code_points([text.decode(errors="ignore") for text in texts]).tolist()
    for codes in decoded_by_each(texts, ByteLimit(100, 100)):
        assert codes.tolist() == expected


@given(st.lists(st.text("aé好𠀀", max_size=30), min_size=1, max_size=3), st.sampled_from([0, 2, 3]))
def test_the_bytes_that_are_decoded_hold_all_that_a_model_reads(texts, tail):
    expected = keep_ends(NUMPY, code_points(texts), 3, tail).tolist()
    for codes in decoded_by_each([text.encode() for text in texts], ByteLimit(12, 4 * tail)):
        assert len(codes) <= len(texts) * (12 + 4 * tail + 1)
        assert keep_ends(NUMPY, codes, 3, tail).tolist() == expected


def test_an_existing_version_is_never_replaced(version):
    with pytest.raises(InputError, match="exists"):
        trained("fasttext").export(version)


def test_exports_at_once_get_a_number_each(tmp_path):
    drafts = [tmp_path / f".draft{number}" for number in range(16)]
    for draft in drafts:
        draft.mkdir()
        (draft / "saved_model.pb").touch()
    with ThreadPoolExecutor(8) as pool:
        versions = pool.map(lambda draft: int(publish(draft, tmp_path).name), drafts)
    assert sorted(versions) == list(range(1, 17))


def test_warm_up_requests_run_and_hold_no_training_text(version):
    records = tf.data.TFRecordDataset(str(version / "assets.extra" / "tf_serving_warmup_requests"))
    request = PredictionLog.FromString(next(records.as_numpy_iterator())).predict_log.request
    texts = tf.make_ndarray(request.inputs["text"]).tolist()
    assert not set(texts) & {text.encode() for text in TEXTS}
    assert len(ktc.load_export(version).serve(texts)["label"]) == len(texts)


def test_an_empty_batch_gives_no_rows(version):
    outputs = ktc.load_export(version).serve(np.array([], object).astype(bytes))
    assert outputs["probabilities"].shape == (0, 3)


def test_an_export_that_disagrees_is_not_kept(tmp_path, monkeypatch):
    write = exporting.write_export
    other = build_tiny("fasttext", TEXTS, LABELS)
    monkeypatch.setattr(exporting, "write_export", lambda _, *rest: write(other, *rest))
    (tmp_path / "model.tflite").write_bytes(b"earlier")
    with pytest.raises(ExportError, match="differ"):
        trained("fasttext").export(tmp_path / "model.tflite")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.parametrize("multi_label", [False, True])
def test_thresholds_and_chinese_words_are_in_every_export(multi_label, tmp_path):
    texts = ["我 要 退款", "快递 很 慢", "退款 快递", "你好 啊", "慢 啊 退款"] * 8
    several = [["钱"], ["late"], ["late", "钱"], [], ["a", "late", "钱"]]
    labels = (several if multi_label else [1, 2, 1, 3, 1]) * 8
    model = build_tiny("textcnn", texts, labels, learning_rate=0.03)
    model.fit(epochs=15, validation_split=0, verbose=0)
    raw = [text.replace(" ", "") for text in texts[:5]]
    assert model.classify(raw) == labels[:5]
    model.calibration.temperature.assign(3.0)
    model.set_threshold(*(("late", 0.4) if multi_label else (2, 1.0)))
    expected, probabilities = model.classify(raw), model.predict(raw)
    assert [] in expected if multi_label else expected[1] != 2
    joined = ["|".join(x) if multi_label else str(x) for x in expected]
    decided = model.head.decide(probabilities, model.thresholds)
    scores = model.head.confidence(probabilities, decided)
    # Its two ends differ, and the model reads both.
    huge = ["退款" * 300 + "好" * 3_000_000 + "快递" * 300, "慢"]
    for format in FORMATS.values():
        export = ktc.load_export(model.export(tmp_path / f"m{format.suffix}"))
        assert export.classify(raw) == expected
        assert export.metadata["head"] == model.head.kind
        outputs = [export.serve([text.encode()]) for text in raw]
        assert [label_of(output) for output in outputs] == joined
        assert [output["decided"][0].tolist() for output in outputs] == decided.tolist()
        np.testing.assert_allclose([output["score"][0] for output in outputs], scores, atol=1e-4)
        with pytest.warns(ktc.CutWarning, match="1 of 2 texts were cut"):
            found = export.predict(huge)
        np.testing.assert_allclose(found, model.predict(huge), atol=1e-4)


def test_describe_names_the_labels_for_each_text_of_a_batch(version):
    loaded = tf.saved_model.load(str(version))
    outputs = loaded.signatures["describe"](text=tf.constant(["", "a"]))
    assert outputs["label_names"].numpy().tolist() == [[b"10", b"2", b"b"]] * 2
    assert {value.shape[0] for value in outputs.values()} == {2}


@pytest.mark.skipif(
    not shutil.which("tensorflow_model_server"), reason="TF Serving is not installed"
)
def test_tf_serving_answers(version):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        port, grpc = a.getsockname()[1], b.getsockname()[1]
    flags = {
        "port": grpc,
        "rest_api_port": port,
        "model_name": "m",
        "model_base_path": version.parent,
    }
    url = f"http://127.0.0.1:{port}/v1/models/m:predict"
    with subprocess.Popen(
        ["tensorflow_model_server", *(f"--{name}={value}" for name, value in flags.items())]
    ) as server:
        try:
            for _ in range(60):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.5)
            with urllib.request.urlopen(url, json.dumps({"instances": TEXTS}).encode()) as reply:
                assert [row["label"] for row in json.load(reply)["predictions"]] == LABELS
        finally:
            server.terminate()
