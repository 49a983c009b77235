"""What only a real process shows: its imports, its noise, signals and pipes."""

import os
import re
import signal

import pytest

import keras_textclf as ktc


def read_until(stream, start):
    for line in stream:
        if line.startswith(start):
            return line
    raise AssertionError(f"The process ended before it printed {start!r}.")


@pytest.mark.parametrize(
    "line",
    ["--help", "models", "inspect DATA", "predict LITE", "evaluate LITE DATA", "explain LITE pin"],
)
def test_no_framework_is_imported(spawn, line, lite, tickets):
    arguments = [{"DATA": tickets, "LITE": lite}.get(word, word) for word in line.split()]
    child = spawn(*arguments, python=["-c", _LIST_MODULES])
    out, err = child.communicate("my pin\n")
    modules = set(err.split())
    assert child.returncode == 0 and out and "click" in modules
    assert not modules & {"keras", "tensorflow", "jax", "torch"}


#: Stands where `-m keras_textclf` would run, and so finds those two among its arguments.
_LIST_MODULES = """
import atexit, sys
from keras_textclf.cli.main import main
del sys.argv[1:3]
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
main()
"""


def test_output_is_utf8_in_any_locale(spawn, lite):
    child = spawn("predict", lite, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    out, err = child.communicate("我的快递\n")
    assert out.splitlines()[1].startswith("我的快递,parcel,")
    assert err.startswith("Note: The model was trained on columns") and err.count("\n") == 1


def test_predict_into_head_ends_quietly(spawn, lite, tmp_path):
    (tmp_path / "many.txt").write_text("my pin\n" * 50_000)
    child = spawn("predict", lite, tmp_path / "many.txt")
    assert child.stdout.readline() == "text,label,score\n"
    child.stdout.close()
    assert child.stderr.read() == "" and child.wait() == 141


def test_demo_is_right_and_quiet(spawn, textclf, tmp_path):
    child = spawn("demo", cwd=tmp_path)
    out, err = child.communicate()
    assert child.returncode == 0, err
    assert not re.search(r"(?i)tensorflow|absl|cuda|xnnpack|warning|\.cc:", out + err)
    assert "model-written and model-labelled" in err
    accuracy = re.match(r"Held-out accuracy: ([\d.]+%) on 120", out)[1]
    assert float(accuracy[:-1]) > 65
    assert len(re.findall(r"delivery .*我的快递", out)) == 2
    folder = tmp_path / "saved_models"
    for name in "demo", "demo.tflite":
        result = textclf("evaluate", folder / name, folder / "demo_data" / "test.csv")
        assert re.search(rf"Accuracy +{accuracy}", result.out)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["ctrl_c", "sigterm"])
def test_kill_then_resume_then_stop(stop, spawn, tickets, tmp_path):
    out = tmp_path / "m.keras"
    command = "train", tickets, "--epochs", 10_000, "--out", out
    killed = spawn(*command)
    read_until(killed.stderr, "Epoch 4/")
    killed.kill()
    assert killed.wait() == -signal.SIGKILL and not out.exists()

    # A test runner in the background ignores SIGINT, which its children would inherit.
    heed = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    resumed = spawn(*command, "--resume", **heed)
    assert int(re.search(r"\d+", read_until(resumed.stderr, "Epoch"))[0]) >= 4
    read_until(resumed.stderr, "Epoch")
    resumed.send_signal(stop)
    _, err = resumed.communicate()
    assert resumed.returncode == 130 and "best model so far" in err and "Traceback" not in err
    assert ktc.load_model(out).classify(["pin", "courier"]) == ["card", "parcel"]
    assert (tmp_path / "m.keras.resume").exists()


def test_ctrl_c_in_the_first_epoch_keeps_the_earlier_model(textclf, tickets, tmp_path, monkeypatch):
    def interrupt(*arguments, **keywords):
        raise KeyboardInterrupt

    hook = "keras_textclf.training.supervisor.Supervisor.on_train_batch_end"
    monkeypatch.setattr(hook, interrupt)
    (out := tmp_path / "m.keras").write_text("earlier")
    assert "No epoch had finished" in textclf("train", tickets, "--out", out, status=130).err
    assert out.read_text() == "earlier"
