import json
import shlex
from pathlib import Path

import pytest

import keras_textclf as ktc
from keras_textclf.cli.main import run
from keras_textclf.cli.requests import example_request


def test_evaluate(textclf, model, lite, tickets, tmp_path):
    result = textclf("evaluate", model, tickets, "--json", "--report", tmp_path / "r.html")
    figures = json.loads(result.out)
    assert [figures[key] for key in ("rows", "accuracy", "macro_f1", "micro_f1")] == [60, 1, 1, 1]
    assert "0.0% of the texts are cut" in result.err
    assert "tickets.keras on tickets.csv" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "Accuracy" in textclf("evaluate", lite, tickets).out


def test_reader_flags_and_notes(textclf, lite, tmp_path):
    path = tmp_path / "data.txt"
    path.write_bytes('card::"银行卡\nparcel::快递::x\n::pin\n'.encode("gb18030"))
    result = textclf(
        *("evaluate", lite, path, "--json", "--encoding", "gb18030", "--format", "csv"),
        *("--delimiter", "::", "--no-header", "--no-quotes", "--extra-cells", "ignore"),
        *("--text-column", 2, "--label-column", 1, "--label-separator", "none"),
        "--skip-incomplete",
    )
    assert json.loads(result.out)["rows"] == 2 and json.loads(result.out)["accuracy"] == 1
    assert result.err.count("Line 3") == 1


def test_inspect(textclf, tickets):
    result = textclf("inspect", tickets, "--test", tickets, "--max-length", 2, "--json")
    found = json.loads(result.out)
    assert (found["duplicates"], found["test_overlap"], found["cut_texts"]) == (54, 60, 10)


def test_explain(textclf, lite):
    first, second = textclf("explain", lite, "my pin", "a courier", "--json").out.splitlines()
    assert max(json.loads(first)["words"], key=lambda word: word["score"])["text"] == "pin"
    assert json.loads(second)["label"] == "parcel"
    assert textclf("explain", lite, "my pin", "--label", "parcel").out.startswith("parcel (")


def test_the_printed_tflite_example_runs(exported, capsys):
    assert "accuracy" in exported.err and "1.0000" in exported.err
    exec(exported.out.partition("To call it:\n")[2], {})
    assert capsys.readouterr().out in ("card\n", "parcel\n")


def test_an_onnx_file_fits_its_size_and_serves_the_other_commands(
    textclf, bag, messages, tmp_path, capsys
):
    bag.save(saved := tmp_path / "bag.keras")
    result = textclf("export", saved, "--to", path := tmp_path / "m.onnx", "--max-size", "300KB")
    assert 240_000 < path.stat().st_size <= 300_000
    text, label = messages.texts[0], messages.labels[0]
    exec(result.out.partition("To call it:\n")[2].replace("'<text>'", repr(text)), {})
    assert capsys.readouterr().out == f"{label}\n"
    assert json.loads(textclf("explain", path, text, "--json").out)["label"] == label
    assert (
        "Accuracy"
        in textclf("evaluate", path, Path(ktc.__file__).parent / "cli" / "demo_messages.csv").out
    )


def test_the_printed_request_is_safe_in_a_shell(lite, tmp_path):
    request = example_request(ktc.load_export(lite), tmp_path / "my model" / "3")
    _, _, body, url = shlex.split(request)
    assert json.loads(body) == {"instances": ["<it's $ubject> <text>"]}
    assert url.endswith("/v1/models/my%20model:predict")


def test_a_poor_export_is_not_kept(textclf, model, tmp_path):
    (wrong := tmp_path / "wrong.csv").write_text("text,label\npin,card\ncourier,card\n")
    check = "--check", wrong, "--min-score", 0.6
    result = textclf("export", model, "--to", tmp_path / "served", *check, status=1)
    assert "0.5000, below --min-score 0.6" in result.err
    assert not list(tmp_path.glob("served/*"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "No such command"),
        ("train DATA", "--out"),
        ("train DATA -o m.h5", "must end in .keras"),
        ("train DATA -o tickets.csv/m.keras", "Cannot write"),
        ("train missing.csv -o m.keras", "missing.csv"),
        ("train DATA -o m.keras --model nope --filters 3", "'nope' is not one of"),
        ("train DATA -o m.keras --filters 3", "textclf models fasttext"),
        ("train DATA -o m.keras --stems 3,x", "joined by commas"),
        ("train DATA -o m.keras --dropout 2", "dropout is 2.0"),
        ("train DATA -o m.keras --precision crad=0.9", "'crad', not a label"),
        ("train DATA -o m.keras --precision card", "LABEL=NUMBER"),
        ("train DATA -o m.keras --precision card=1 --validation-split 0", "held-out rows"),
        ("train DATA -o m.keras --class-weight balanced --class-weight card=2", "not both"),
        ("train DATA -o m.keras --time-budget 9", "needs --model auto"),
        ("train DATA -o m.keras --model auto --epochs 2", "--epochs does not go with"),
        ("train DATA -o m.keras --model charcnn --unlabeled DATA", "no use for"),
        ("train DATA -o m.keras --from LITE --model textcnn", "--model does not go with"),
        ("train DATA -o m.keras --max-size big", "--max-size"),
        ("predict missing.keras DATA", "no model file"),
        ("predict DATA DATA", "not a whole"),
        ("predict LITE DATA --min-confidence nan", "from 0 to 1"),
        ("predict LITE DATA -o .", "directory"),
        ("evaluate LITE DATA --text-column nope", "nope"),
        ("explain LITE hello --label nope", "not one of the model's labels"),
        ("export LITE --to m.tflite", "not a .keras file"),
        ("export m.keras --to m --quantize", "needs a --to that ends in .tflite or .onnx"),
        ("export m.keras --to m.h5", ".h5 is not an export format"),
        ("export m.keras --to m --min-score 0", "needs --check"),
        ("compare DATA --models fasttext,nope", "'nope' is not one of"),
    ],
)
def test_a_mistake_gets_one_line(line, message, lite, tickets, folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    assert run([{"DATA": tickets.name, "LITE": lite.name}.get(w, w) for w in line.split()]) > 0
    out, err = capsys.readouterr()
    assert out == "" and err.count("Error: ") == 1 and "Epoch" not in err
    assert message in err.splitlines()[-1] and err.splitlines()[-1].startswith("Error: ")
    assert not (folder / "m.keras").exists()
