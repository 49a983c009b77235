"""All that depends on the kind of label, from the targets to the answers.

*Targets* are the user's labels in a head's own form; soft ones are a float matrix, and `harden`
rounds them. *Flags* are a boolean matrix [rows, labels]. Where a method takes `xp`, that is NumPy
or `keras.ops`, so that Python and the exports share one rule.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike

from keras_textclf.checks import as_scores, check_count, check_share
from keras_textclf.data.labels import LabelSet, as_matrix, per_row
from keras_textclf.errors import InputError
from keras_textclf.text.arrays import Array


class Loss(Protocol):
    """The settings of a recipe that shape the loss. A head uses those that suit it."""

    @property
    def label_smoothing(self) -> float: ...
    @property
    def margin(self) -> float: ...


@dataclass(frozen=True)
class Head(LabelSet, ABC):
    kinds: ClassVar[dict[str, type["Head"]]] = {}
    #: Its name in a file.
    kind: ClassVar[str]
    #: Whether an answer is a list of labels.
    multi_label: ClassVar[bool]
    #: The Keras names of the function from logits to probabilities, and of the training metric.
    activation: ClassVar[str]
    keras_metric: ClassVar[str]
    #: The figure of an `Evaluation` by which models are ranked.
    metric: ClassVar[str]
    default_threshold: ClassVar[float]

    def __init_subclass__(cls) -> None:
        cls.kinds[cls.kind] = cls

    # Targets

    def encode(self, labels: Sequence[Any], strict: bool = True, first_row: int = 0) -> np.ndarray:
        """The targets for the user's labels. Unless `strict`, an unknown label is no error."""
        if (matrix := as_matrix(labels)) is not None:
            if matrix.shape[1] != len(self.names):
                raise InputError(
                    f"labels has {matrix.shape[1]} columns, but the model has "
                    f"{len(self.names)} labels."
                )
            self._check_matrix(matrix)
            return self.harden(matrix) if np.isin(matrix, (0, 1)).all() else matrix
        flat, lists = per_row(labels)
        rows = np.arange(len(flat))
        if lists:
            if not self.multi_label:
                raise InputError("labels holds lists, but the model takes one label for each text.")
            rows = np.repeat(rows, [len(row) for row in flat])
            flat = [label for row in flat for label in row]
        found = {label: self.find(label) for label in set(flat)}
        columns = np.fromiter(map(found.__getitem__, flat), np.int32, len(flat))
        if strict and len(missing := np.flatnonzero(columns < 0)):
            self.column(flat[missing[0]], f"labels[{first_row + rows[missing[0]]}]")
        return self._from_cells(rows, columns, len(labels))

    def counts(self, targets: np.ndarray) -> np.ndarray:
        """The number of rows that have each label."""
        return np.bincount(self.cells(self.harden(targets))[1], minlength=len(self.names))

    def dense(self, targets: np.ndarray) -> np.ndarray:
        """Hard or soft targets as float32 [rows, labels]."""
        return (targets if targets.dtype.kind == "f" else self.flags(targets)).astype(np.float32)

    def _check_matrix(self, matrix: np.ndarray) -> None:
        """Refuse a matrix of numbers from 0 to 1 that cannot be this head's targets."""

    @abstractmethod
    def _from_cells(self, rows: np.ndarray, columns: np.ndarray, count: int) -> np.ndarray:
        """The inverse of `cells`, for `count` rows. Column -1 is an unknown label."""

    @abstractmethod
    def harden(self, targets: np.ndarray) -> np.ndarray:
        """Soft targets as the labels that they favour; others unchanged."""

    @abstractmethod
    def flags(self, targets: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def cells(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column of each true flag."""

    @abstractmethod
    def known(self, targets: np.ndarray) -> np.ndarray:
        """Which rows have a loss: an unknown label may leave a row without one."""

    # Training

    @property
    @abstractmethod
    def choices_per_text(self) -> int:
        """How many separate choices the loss of one text is the mean of."""

    @abstractmethod
    def prior_logits(self, shares: np.ndarray, loss: Loss) -> np.ndarray:
        """The logits of least loss for a model that knows only each label's share of the rows."""

    @abstractmethod
    def keras_loss(self, loss: Loss) -> dict[str, Any]:
        """The training loss, as `keras.losses.get` takes it."""

    @abstractmethod
    def rare_labels(self, counts: np.ndarray) -> np.ndarray:
        """Which labels have so few rows that calibration must lift them."""

    @abstractmethod
    def divergence(self, before: Array, after: Array, xp: Any) -> Array:
        """Each row's Kullback-Leibler divergence between two sets of probabilities."""

    # Probabilities

    @abstractmethod
    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Float32 stays float32."""

    @abstractmethod
    def logits(self, probabilities: np.ndarray) -> np.ndarray:
        """The inverse of `probabilities`, as far as float32 has kept it."""

    @abstractmethod
    def log_odds(self, probabilities: np.ndarray, column: int) -> np.ndarray:
        """Each row's log-odds of one label, finite even where its probability is 0 or 1."""

    @abstractmethod
    def centred(self, logits: Array, xp: Any = np) -> Array:
        """The logits of the same probabilities that are nearest to zero."""

    def spread(self, logits: np.ndarray) -> float:
        """The logits' typical size."""
        return float(np.sqrt(np.mean(np.square(self.centred(logits))))) + 1e-6

    @abstractmethod
    def losses(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each row's cross-entropy."""

    @abstractmethod
    def chosen(self, probabilities: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, int]:
        """[rows, choices]: the probability of each choice that the targets make; and in how many
        other ways a choice can go."""

    @abstractmethod
    def logit_variance(self, logits: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """For each row, the variance of the summed logits of labels drawn at these odds."""

    @abstractmethod
    def softened(self, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Target probabilities that allow for one more mistake than these rows show."""

    # Answers

    @property
    def default_thresholds(self) -> np.ndarray:
        return np.full(len(self.names), self.default_threshold, np.float32)

    def fit_thresholds(self, probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The thresholds that serve these held-out rows best."""
        return self.default_thresholds

    @abstractmethod
    def decide(self, probabilities: Array, thresholds: Array, xp: Any = np) -> Array:
        """The answers, as flags."""

    @abstractmethod
    def confidence(self, probabilities: Array, decided: Array, xp: Any = np) -> Array:
        """The probability that each answer of `decide` is right."""

    @abstractmethod
    def margins(self, probabilities: np.ndarray) -> np.ndarray:
        """How far each row is from another answer, from 0 to 1."""

    @abstractmethod
    def named(self, decided: np.ndarray) -> list[Any]:
        """The answers of `decide` as the user gets them."""

    def answers(
        self,
        probabilities: ArrayLike,
        thresholds: np.ndarray,
        *,
        refused: ArrayLike = (),
        min_confidence: float | None = None,
        top_k: int | None = None,
    ) -> list[Any]:
        """One answer per row, or None where it is `refused` or less sure than `min_confidence`.

        With `top_k` an answer is that many (label, probability) pairs, the decided labels first.
        """
        probabilities = as_scores(probabilities, "probabilities", len(self.names))
        decided = self.decide(probabilities, np.asarray(thresholds, probabilities.dtype))
        if top_k is None:
            answers = self.named(decided)
        else:
            check_count(top_k, "top_k")
            ranked = np.lexsort((-probabilities, ~decided))[:, :top_k]
            answers = [
                [(self.names[column], float(row[column])) for column in columns]
                for row, columns in zip(probabilities, ranked.tolist(), strict=True)
            ]
        for row in np.flatnonzero(refused):
            answers[row] = None
        if min_confidence is not None:
            check_share(min_confidence, "min_confidence")
            confidence = self.confidence(probabilities.astype(float), decided)
            for row in np.flatnonzero(confidence < min_confidence):
                answers[row] = None
        return answers


def relative_entropy(before: Array, after: Array, xp: Any) -> Array:
    """Each label's term of the Kullback-Leibler divergence."""
    before, after = xp.maximum(before, 1e-7), xp.maximum(after, 1e-7)
    return before * xp.log(before / after)
