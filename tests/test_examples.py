"""The programs in examples/, each run where it is meant to run and compared with Python."""

import os
import shutil
import subprocess
import sys
import threading
import venv
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import keras_textclf as ktc

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
MARKUP = "<img src=x onerror=alert(1)>"
TEXTS = ["I was charged twice", "我的快递到现在还没送到", "忘记password了 👍 café", MARKUP]


@pytest.fixture(scope="module")
def model(messages):
    """One of its labels is markup."""
    labels = [MARKUP if label == messages.labels[0] else label for label in messages.labels]
    model = ktc.build_fasttext(messages.texts, labels)
    model.fit(epochs=5, validation_split=0, verbose=0)
    return model


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    return model.export(tmp_path_factory.mktemp("site") / "model.onnx")


def run(*command, **options):
    child = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert child.returncode == 0, child.stderr[-3000:]
    return child.stdout


def test_python_needs_only_onnxruntime_and_numpy(model, path, tmp_path):
    venv.create(tmp_path)
    python = tmp_path / "bin" / "python"
    install = sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "-q"
    install += "--no-compile", "--constraint", ROOT / "constraints.txt"
    run(*install, "onnxruntime", "numpy")
    printed = run(python, "-I", EXAMPLES / "classify.py", path, *TEXTS, "")
    labels, scores = zip(*(line.split("\t") for line in printed.splitlines()), strict=True)
    assert list(labels) == model.classify([*TEXTS, ""])
    expected = model.predict([*TEXTS, ""]).max(axis=1)
    np.testing.assert_allclose(np.array(scores, float), expected, atol=1e-4)

    # `load_export` needs no more than that either.
    code = "import keras_textclf as k; print(*k.load_export(input()).classify([input()]))"
    assert run(python, "-c", code, input=f"{path}\n{TEXTS[1]}", cwd=ROOT) == f"{labels[1]}\n"


@pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java 17")
def test_spark_scores_a_frame(model, path, messages, tmp_path):
    texts = [*TEXTS, *messages.texts[:200]]
    source, target = tmp_path / "in.parquet", tmp_path / "out.parquet"
    pd.DataFrame({"id": range(len(texts) + 1), "text": [*texts, None]}).to_parquet(source)
    settings = {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_SUBMIT_ARGS": "--master local[2] --conf spark.ui.enabled=false pyspark-shell",
    }
    there = {"env": os.environ | settings, "cwd": tmp_path, "timeout": 300}
    run(sys.executable, EXAMPLES / "spark.py", path, source, target, **there)
    scored = pd.read_parquet(target).sort_values("id")
    assert scored.predicted_label[:-1].tolist() == model.classify(texts)
    expected = model.predict(texts).max(axis=1)
    np.testing.assert_allclose(scored.predicted_score[:-1], expected, atol=1e-4)
    assert scored.iloc[-1][["predicted_label", "predicted_score"]].isna().all()


@pytest.fixture
def page(path):
    """The example's page in Chromium, from a static server, with the model beside it."""
    if not (shutil.which("chromium") and (EXAMPLES / "web" / "node_modules").is_dir()):
        pytest.skip("needs chromium and onnxruntime-web, which .ci/install installs")
    for entry in "index.html", "app.js", "node_modules":
        (path.parent / entry).symlink_to(EXAMPLES / "web" / entry)
    files = partial(SimpleHTTPRequestHandler, directory=path.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server, sync_playwright() as driver:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            page = driver.chromium.launch(
                executable_path=shutil.which("chromium"),
                chromium_sandbox=os.geteuid() != 0,
                args=["--disable-gpu", "--disable-quic", "--disable-sync"],
            ).new_page()
            page.goto(f"http://127.0.0.1:{server.server_port}/")
            yield page
        finally:
            server.shutdown()


def test_the_page_classifies_as_you_type(model, page):
    box, answer = page.get_by_role("textbox"), page.locator("#answer")
    expect(box).to_be_enabled(timeout=60_000)
    for text, probabilities in zip(TEXTS, model.predict(TEXTS), strict=True):
        box.clear()
        expect(answer).to_have_text("Type something.")
        box.press_sequentially(text)
        page.wait_for_function(
            """(expected) => {
                const bars = document.querySelectorAll("progress");
                return expected.every((value, i) => Math.abs(bars[i]?.value - value) < 1e-4);
            }""",
            arg=probabilities.tolist(),
        )
        (label,) = model.classify([text])
        assert answer.inner_text().startswith(f"{label} (")
        assert page.locator(".decided th").inner_text() == label
    assert page.locator("th").all_inner_texts() == model.label_names
    assert page.locator("img").count() == 0
