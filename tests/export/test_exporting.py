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
from keras_textclf.export.graph_ops import codes_of_bytes, codes_of_strings
from keras_textclf.runtime.versions import publish
from keras_textclf.text.arrays import code_points
from tests.samples import build_tiny, tickets, trained

TEXTS, LABELS = tickets()


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    return trained("fasttext").export(tmp_path_factory.mktemp("models") / "tickets" / "7")


@given(st.lists(st.one_of(st.binary(max_size=3), st.text(max_size=3).map(str.encode)), max_size=8))
def test_every_runtime_decodes_bytes_alike(parts):
    data = b"".join(parts)
    expected = code_points([data.decode(errors="ignore")]).tolist()
    assert codes_of_bytes(np.frombuffer(data, np.uint8)[None]).numpy().tolist() == expected
    assert codes_of_strings(tf.constant([data])).numpy().tolist() == expected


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
def test_thresholds_and_chinese_words_are_in_both_exports(multi_label, tmp_path):
    texts = ["我 要 退款", "快递 很 慢", "退款 快递", "你好 啊"] * 8
    labels = ([[1], [2], [1, 2], []] if multi_label else [1, 2, 1, 3]) * 8
    model = build_tiny("textcnn", texts, labels, learning_rate=0.03)
    model.fit(epochs=15, validation_split=0, verbose=0)
    raw = [text.replace(" ", "") for text in texts[:4]]
    assert model.classify(raw) == labels[:4]
    model.calibration.temperature.assign(3.0)
    model.set_threshold(2, 0.4 if multi_label else 1.0)
    expected = model.classify(raw)
    assert multi_label or expected[1] != 2
    served, lite = (ktc.load_export(model.export(tmp_path / n)) for n in ("m", "m.tflite"))
    assert served.classify(raw) == lite.classify(raw) == expected
    joined = ["|".join(map(str, x)) if multi_label else str(x) for x in expected]
    assert [label.decode() for label in served.serve(raw)["label"]] == joined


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
