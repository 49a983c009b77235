"""What every model offers on top of its probabilities, whichever runtime it is loaded in."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_textclf.checks import check_count
from keras_textclf.data.examples import as_texts
from keras_textclf.data.labels import Label
from keras_textclf.errors import InputError
from keras_textclf.evaluation.explanation import Explanation, explain_by_occlusion
from keras_textclf.evaluation.metrics import evaluate_predictions
from keras_textclf.evaluation.results import Evaluation, Refusals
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
        def predict_with_scope(self, texts: Any, /) -> tuple[np.ndarray, np.ndarray]: ...

    @property
    def scope_threshold(self) -> float | None:
        """The `scope` below which a text gets no label, if `set_abstention` has set one."""
        return None

    def scope(self, texts: Any) -> np.ndarray:
        """Float32 [texts]: the higher, the more a text is like those that the model learned."""
        return self.predict_with_scope(texts)[1]

    def predict_or_refuse(self, texts: Any) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities, and which texts are out of scope."""
        if self.scope_threshold is None:
            probabilities = self.predict(texts)
            return probabilities, np.zeros(len(probabilities), bool)
        probabilities, scope = self.predict_with_scope(texts)
        return probabilities, scope < np.float32(self.scope_threshold)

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
        Where the model is less sure of its answer than `min_confidence`, or the text is out of
        scope (see `set_abstention`), the entry is None.
        """
        probabilities, refused = self.predict_or_refuse(texts)
        return self.head.answers(
            probabilities,
            self.thresholds,
            refused=refused,
            min_confidence=min_confidence,
            top_k=top_k,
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
        texts = as_texts(texts, columns=self.text_columns)
        return most_instructive(texts, self.predict(texts), self.head, count) if texts else []

    def assess(self, texts: Any, labels: Any, *, out_of_scope: Any = None) -> Evaluation:
        """Accuracy, F1 per label, confusions and calibration on labelled texts.

        These figures count every text, refused or not. For a model that abstains, the result also
        says how many of the texts, and of those that are `out_of_scope`, it refuses.
        """
        if out_of_scope is not None and self.scope_threshold is None:
            raise InputError("The model refuses no text. Train it with --keep, or set_abstention.")
        probabilities, refused = self.predict_or_refuse(texts)
        result = evaluate_predictions(probabilities, labels, self.head, self.thresholds)
        if self.scope_threshold is None:
            return result
        outside = refused[:0] if out_of_scope is None else self.predict_or_refuse(out_of_scope)[1]
        return dataclasses.replace(result, refusals=Refusals.of(refused, result.correct, outside))
