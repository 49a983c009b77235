"""What every model offers on top of its probabilities, whichever runtime it is loaded in."""

from typing import TYPE_CHECKING, Any

import numpy as np

from keras_textclf.data.labels import LabelSet
from keras_textclf.errors import InputError
from keras_textclf.evaluation.decisions import classify_probabilities, decide
from keras_textclf.evaluation.explanation import Explanation, explain_by_occlusion
from keras_textclf.evaluation.metrics import evaluate_predictions
from keras_textclf.evaluation.results import Evaluation
from keras_textclf.text.scanning import token_spans


class Predictor:
    """A base for anything with `predict(texts)`, `label_names`, `thresholds` and `multi_label`."""

    if TYPE_CHECKING:
        # Typed as Any so that a subclass may use an attribute, a property or its own signature.
        predict: Any
        label_names: Any
        thresholds: Any
        multi_label: Any

    def classify(
        self, texts: Any, *, min_confidence: float | None = None, top_k: int | None = None
    ) -> list[Any]:
        """The label of each text, or a list of labels for each if the model is multi-label.

        `top_k` gives that many (label, probability) pairs per text instead, the answer first.
        Where the model is less sure of its answer than `min_confidence`, the entry is None.
        """
        return classify_probabilities(
            self.predict(texts),
            self.label_names,
            self.thresholds,
            self.multi_label,
            min_confidence=min_confidence,
            top_k=top_k,
        )

    def explain(self, text: str, label: Any = None) -> Explanation:
        """How much each word of a text speaks for `label`: by default, the model's answer."""
        if not isinstance(text, str):
            raise InputError(f"text must be one string, not a {type(text).__name__}.")
        asked = None if label is None else LabelSet(self.label_names).column(label, "label")

        def choose(probabilities: np.ndarray) -> int:
            best = decide([probabilities], self.thresholds, multi_label=False)[0]
            return int(best) if asked is None else asked

        return explain_by_occlusion(
            self.predict, text, token_spans(text), self.label_names, self.multi_label, choose
        )

    def assess(self, texts: Any, labels: Any) -> Evaluation:
        """Accuracy, F1 per label, confusions and calibration on labelled texts."""
        return evaluate_predictions(
            self.predict(texts), labels, self.label_names, self.thresholds, self.multi_label
        )
