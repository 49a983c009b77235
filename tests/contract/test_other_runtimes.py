"""Every architecture's TFLite files, on the oldest LiteRT that the docs promise and on aarch64."""

import shutil
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

from keras_textclf.export.check import AWKWARD_TEXTS
from keras_textclf.models import model_names
from tests.lite_client import run_files
from tests.samples import exported, four_bit_encoder, scratch, tickets, trained

OLDEST, OLD_PYTHON = "ai-edge-litert==1.0.1", Path("/usr/bin/python3.11")
ARM_ROOT = Path(__file__).parents[2] / ".ci" / "arm-root"
CASES = [(name, quantize) for name in model_names() for quantize in (False, True)]
ORDINARY = tickets()[0][::8]
TEXTS = [*ORDINARY, *AWKWARD_TEXTS, "order 4111-1111 of a@b.org"]

pytestmark = pytest.mark.skipif(
    keras.backend.backend() != "tensorflow", reason="every backend writes the same files"
)


def oldest(folder):
    if not OLD_PYTHON.exists():
        pytest.skip(f"{OLDEST} needs an old Python, which .ci/install installs")
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder]
    wheels = ["--only-binary=:all:", "--python-version=3.11", OLDEST, "numpy<2"]
    subprocess.run([*install, *wheels], check=True)
    return [OLD_PYTHON], folder


def aarch64(folder):
    if not (shutil.which("qemu-aarch64") and ARM_ROOT.is_dir()):
        pytest.skip("needs qemu-aarch64 and Python for aarch64, which .ci/install installs")
    emulator = ["qemu-aarch64", "-cpu", "cortex-a72", "-L", ARM_ROOT]
    return [*emulator, ARM_ROOT / "usr" / "bin" / "python3.11"], ARM_ROOT / "site"


@pytest.fixture(scope="module", params=[oldest, aarch64])
def answers(request, tmp_path_factory):
    python, site = request.param(tmp_path_factory.mktemp("litert"))
    paths = [exported(name, ".tflite", quantize) for name, quantize in CASES]
    paths.append(four_bit_encoder().export(scratch() / "four_bits.tflite", quantize=True))
    return dict(zip([*CASES, "four bits"], run_files(python, site, paths, TEXTS), strict=True))


def test_four_bit_weights_run_and_agree(answers):
    found = answers["four bits"]["probabilities"]
    np.testing.assert_allclose(found, four_bit_encoder().predict(TEXTS), atol=0.1)


@pytest.mark.parametrize("quantize", [False, True])
def test_the_file_runs_and_agrees(name, quantize, answers):
    found, model = answers[name, quantize], trained(name)
    assert found["label_names"] == model.label_names
    assert found["labels"][: len(ORDINARY)] == model.classify(ORDINARY)
    allowed = 0.1 if quantize else 1e-4
    np.testing.assert_allclose(found["probabilities"], model.predict(TEXTS), atol=allowed)
