"""How like its training texts a text is, written once for Python and the exports."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_textclf.heads import Head
from keras_textclf.text.arrays import Array
from keras_textclf.text.featurizer import Featurizer
from keras_textclf.text.ngrams import NgramFeaturizer
from keras_textclf.text.vocabulary import PAD, UNKNOWN
from keras_textclf.text.words import WordFeaturizer


@dataclass(frozen=True)
class Scope:
    """The score is the best label's logit, plus a reward for the share of words that are known.

    The top probability alone would not do: it is high wherever one label is ahead of the others,
    however little speaks for any. Among many labels, a logit also counts for less if all are far
    apart, since one of them is then high by chance.
    """

    #: The reward, in logits, for a text whose words are all known.
    familiarity_weight: float = 10.0
    #: The penalty for the logits' standard deviation.
    spread_weight: float = 0.0
    #: A text that scores less gets no label. None if every text gets one.
    threshold: float | None = None
    #: The share of texts like the training texts that reach the threshold.
    keep: float = 1.0

    def score(self, head: Head, logits: Array, familiarity: Array, xp: Any = np) -> Array:
        """For calibrated logits."""
        logits = head.centred(logits, xp)
        score = xp.max(logits, axis=1) + self.familiarity_weight * familiarity
        if self.spread_weight:
            score -= self.spread_weight * xp.sqrt(xp.mean(logits * logits, axis=1))
        return score


def familiarity_of(
    featurizers: Mapping[str, Featurizer],
    inputs: Mapping[str, Array],
    xp: Any = np,
    counted: bool = False,
) -> Array:
    """The share of each text's words that the model knows, or 0.0 if it has no words of its own.

    Texts that the vocabulary was `counted` on are judged as if they had been left out.
    """
    shares = []
    for name, featurizer in featurizers.items():
        if isinstance(featurizer, WordFeaturizer | NgramFeaturizer):
            ids = inputs[name] if len(featurizer.shape) == 1 else inputs[name][:, :, 0]
            known = ids > UNKNOWN
            if counted:  # Without the text itself, the vocabulary would lack its rarest words.
                least = featurizer.counts[featurizer.counts > 0].min(initial=1 << 62)
                known &= featurizer.counts[ids] != least
            words = xp.sum(xp.where(ids > PAD, 1.0, 0.0), axis=1)
            shares.append(xp.sum(xp.where(known, 1.0, 0.0), axis=1) / xp.maximum(words, 1.0))
    return sum(shares) / len(shares) if shares else 0.0
