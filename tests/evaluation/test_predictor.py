import subprocess
import sys

import pandas as pd


def test_classify_explain_and_assess_share_the_thresholds(word_model):
    model = word_model({"win": [0, 1], "prize": [0, 3]}, ["ham", "spam"])
    texts = ["win", "win a prize"]
    assert model.classify(texts) == ["spam", "spam"]
    assert model.classify(texts, min_confidence=0.9, top_k=1)[0] is None
    model.thresholds[1] = 0.9
    assert model.classify(texts) == ["ham", "spam"]
    assert model.explain("win").label == "ham"
    assert model.assess(texts, pd.Series(["ham", "spam"], index=[1, 0])).accuracy == 1


def test_importing_loads_nothing_slow():
    code = (
        "import sys, keras_textclf.runtime.predictor, keras_textclf.evaluation.report;"
        "print(*{'keras', 'tensorflow', 'scipy', 'sklearn', 'jinja2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
