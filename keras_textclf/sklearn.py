"""Any architecture as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from keras_textclf.data.examples import as_list
from keras_textclf.data.labels import as_matrix
from keras_textclf.data.readers.frames import is_frame
from keras_textclf.models import get_builder


class SklearnClassifier(ClassifierMixin, BaseEstimator):
    """`X` is raw text. Further keywords go to the builder, and are parameters like any other.

    After `fit`, `model_` is the `TextClassifier`.
    """

    def __init__(
        self,
        model: str = "fasttext",
        *,
        epochs: int | None = None,
        batch_size: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        verbose: int = 0,
        **builder_options: Any,
    ) -> None:
        self.model, self.epochs, self.batch_size = model, epochs, batch_size
        self.class_weight, self.verbose = class_weight, verbose
        self._builder_options = builder_options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep), **self._builder_options}

    def set_params(self, **params: Any) -> Self:
        """As with every parameter, a builder option is checked by `fit`."""
        own = {name: params.pop(name) for name in super().get_params() if name in params}
        self._builder_options = {**self._builder_options, **params}
        return super().set_params(**own)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if is_frame(y) and np.shape(y)[1] > 1:  # The output follows its columns, not their names.
            y = np.asarray(y)
        model = get_builder(self.model)(X, y, **self._builder_options)
        model.fit(
            batch_size=self.batch_size,
            epochs=self.epochs,
            verbose=self.verbose,
            class_weight=self.class_weight,
            sample_weight=sample_weight,
        )
        self.model_, self.classes_ = model, np.array(model.label_names)
        self._gives_matrix = as_matrix(as_list(y, "y")) is not None
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(X)

    def predict(self, X: Any) -> np.ndarray:
        """Labels. For multi-label data, or a `y` that was a matrix, 0 or 1 for each of them."""
        probabilities = self.predict_proba(X)
        decided = self.model_.head.decide(probabilities, self.model_.thresholds)
        if self._gives_matrix or self.model_.multi_label:
            return decided.astype(int)
        return self.classes_[decided.argmax(axis=1)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        return tags
