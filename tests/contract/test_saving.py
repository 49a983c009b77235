import json

import keras
import numpy as np

from keras_textclf.models import model_names
from tests.samples import build_tiny, run_python, tickets, trained

TEXTS, LABELS = tickets()
NEXT_BACKEND = {"tensorflow": "jax", "jax": "torch", "torch": "tensorflow"}
LOAD = """
import json, os, sys
from importlib.machinery import PathFinder

absent = {"tensorflow", "keras_hub"} - {os.environ["KERAS_BACKEND"]}
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in absent else find(name, *rest)
from keras_textclf import TextClassifier
import keras

texts = json.loads(sys.argv[1])
models = [keras.models.load_model(path) for path in sys.argv[2:]]
models[-1].fit(texts[:4], [[], ["b"], ["2"], ["10"]], epochs=1, verbose=0, validation_split=0)
models[-1] = keras.models.load_model(sys.argv[-1])
print(json.dumps([(m.label_names, m.predict(texts).tolist(), m.classify(texts)) for m in models]))
"""


def test_every_model_loads_on_another_backend_without_the_extras(tmp_path):
    integers = build_tiny("fasttext", TEXTS, [{"10": 10, "2": 2, "b": -1}[x] for x in LABELS])
    several = [[[], [label], [label, "extra"]][row % 3] for row, label in enumerate(LABELS)]
    multi_label = build_tiny("textcnn", TEXTS, several)
    for model in integers, multi_label:
        model.fit(epochs=2, verbose=0)
    assert integers.label_names == [-1, 2, 10]
    models = [*map(trained, model_names()), integers, multi_label]
    paths = [tmp_path / f"{number}.keras" for number in range(len(models))]
    for model, path in zip(models, paths, strict=True):
        model.save(path)

    texts = [*TEXTS[::5], "", "我喜欢iPhone15！"]
    backend = NEXT_BACKEND[keras.backend.backend()]
    loaded = json.loads(run_python(LOAD, json.dumps(texts), *paths, backend=backend))
    for model, (names, probabilities, labels) in zip(models, loaded, strict=True):
        assert names == model.label_names
        np.testing.assert_allclose(
            probabilities, model.predict(texts), atol=1e-4, err_msg=model.name
        )
        assert labels == model.classify(texts)
