"""What every model offers on top of its probabilities, whichever runtime it is loaded in."""

from typing import TYPE_CHECKING, Any

import numpy as np

from keras_textclf.checks import check_count
from keras_textclf.data.examples import as_texts
from keras_textclf.data.labels import Label
from keras_textclf.errors import InputError
from keras_textclf.evaluation.explanation import Explanation, explain_by_occlusion
from keras_textclf.evaluation.metrics import evaluate_predictions
from keras_textclf.evaluation.results import Evaluation
from keras_textclf.heads import Head, SingleLabel
from keras_textclf.runtime.cuts import collected_cuts
from keras_textclf.runtime.suggestions import most_instructive
from keras_textclf.text.scanning import token_spans


class Predictor:
    """A base for anything that has these: a `TextClassifier` or a loaded export."""

    if TYPE_CHECKING:

        @property
        def head(self) -> Head: ...
        @property
        def thresholds(self) -> np.ndarray: ...
        @property
        def text_columns(self) -> list[str]: ...
        @property
        def text_joiner(self) -> str: ...
        def predict(self, texts: Any, /) -> np.ndarray: ...

    @property
    def label_names(self) -> list[Label]:
        """The labels, in the order of `predict`'s columns."""
        return list(self.head.names)

    @property
    def multi_label(self) -> bool:
        """Whether `classify` gives a list of labels for each text."""
        return self.head.multi_label

    def classify(
        self, texts: Any, *, min_confidence: float | None = None, top_k: int | None = None
    ) -> list[Any]:
        """The label of each text, or a list of labels for each if the model is multi-label.

        `top_k` gives that many (label, probability) pairs per text instead, the answer first.
        Where the model is less sure of its answer than `min_confidence`, the entry is None.
        """
        return self.head.answers(
            self.predict(texts), self.thresholds, min_confidence=min_confidence, top_k=top_k
        )

    def explain(self, text: str, label: Any = None) -> Explanation:
        """How much each word of a text speaks for `label`: by default, the model's answer."""
        if not isinstance(text, str):
            raise InputError(f"text must be one string, not a {type(text).__name__}.")
        asked = None if label is None else self.head.column(label, "label")

        def choose(probabilities: np.ndarray) -> int:
            if asked is not None:
                return asked
            # Of several decided labels, or of none, one has to be picked.
            one = SingleLabel(self.head.names).decide(probabilities[None], self.thresholds)
            return int(one.argmax())

        with collected_cuts():
            return explain_by_occlusion(self.predict, text, token_spans(text), self.head, choose)

    def suggest(self, texts: Any, count: int = 50) -> list[int]:
        """The positions of the unlabelled texts that are most worth a label, the best first.

        They are texts that the model is unsure of, and unlike each other. Blank texts and
        near-duplicates are passed over, so there may be fewer than `count`.
        """
        check_count(count, "count")
        texts = as_texts(getattr(texts, "texts", texts), columns=self.text_columns)
        return most_instructive(texts, self.predict(texts), self.head, count) if texts else []

    def assess(self, texts: Any, labels: Any) -> Evaluation:
        """Accuracy, F1 per label, confusions and calibration on labelled texts."""
        return evaluate_predictions(self.predict(texts), labels, self.head, self.thresholds)
