import keras_textclf as ktc


def test_train_from_an_earlier_model(textclf, model, tmp_path):
    rows = [f"{n},{text},{text}" for n in "abcdefgh" for text in ("account", "card", "parcel")]
    (tmp_path / "new.csv").write_text("\n".join(["it's $ubject,text,label", *rows]))
    new = tmp_path / "new.keras"
    result = textclf("train", tmp_path / "new.csv", "--from", model, "--epochs", 2, "--out", new)
    assert "Text column: it's $ubject + text" in result.err and "Epoch 2/2" in result.err
    assert ktc.load_model(new).label_names == ["card", "parcel", "account"]


def test_distill(textclf, model, tickets, tmp_path):
    out = tmp_path / "m.keras"
    textclf("distill", model, tickets, "--student", "fasttext", "--embedding-dim", 6, "--out", out)
    student = ktc.load_model(out)
    assert student.encoder.output.shape[-1] == 6
    assert student.classify(["my pin", "my courier"]) == ["card", "parcel"]


def test_train_and_export_under_a_size(textclf, tickets, tmp_path):
    wide, out = tmp_path / "wide.keras", tmp_path / "small.tflite"
    flags = "--embedding-dim", 4096, "--epochs", 1, "--max-size", "500KB"
    assert "int8 weights" in textclf("train", tickets, *flags, "--out", wide).err
    result = textclf("export", wide, "--to", out, "--max-size", "500KB", "--check", tickets)
    assert "accuracy on 60 texts" in result.err and out.stat().st_size <= 500_000
