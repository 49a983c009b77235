import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import keras_textclf as ktc
from tests.samples import tickets


def test_a_grid_search_over_a_pipeline_sets_builder_options():
    texts, labels = tickets(90)
    steps = [("lower", FunctionTransformer(np.char.lower)), ("clf", ktc.SklearnClassifier(seed=3))]
    search = GridSearchCV(Pipeline(steps), {"clf__embedding_dim": [7]}, cv=2, error_score="raise")
    fitted = search.fit(texts, labels).best_estimator_["clf"]
    assert search.best_score_ > 0.8
    assert (fitted.model_.encoder.output.shape[1], fitted.model_.description.seed) == (7, 3)
    copy = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_allclose(copy.predict_proba(texts), fitted.predict_proba(texts), atol=1e-6)
    assert list(copy.classes_) == sorted(set(labels))
    assert "embedding_dim=7" in repr(clone(fitted))
    with pytest.raises(NotFittedError):
        clone(fitted).predict(texts)


def test_an_indicator_matrix_comes_back_as_one():
    texts, labels = tickets(90)
    y = np.array([[label == "2", label == "b", label != "2"] for label in labels], int)
    assert ktc.SklearnClassifier().fit(texts, y).score(texts, y) > 0.8
