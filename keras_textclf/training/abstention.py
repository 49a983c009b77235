"""Choosing the score below which a model gives no label."""

import dataclasses

import numpy as np
from scipy.stats import rankdata

from keras_textclf.core.network import Network
from keras_textclf.core.scope import Scope
from keras_textclf.errors import InputError
from keras_textclf.training.memory import Memory

#: Logits and familiarity, for some texts.
Evidence = tuple[np.ndarray, np.ndarray]
#: With this many examples of what to refuse, the weight of familiarity is the best of these.
_LEAST_EXAMPLES, _WEIGHTS = 20, (0.0, 2.5, 5.0, 10.0, 20.0, 40.0)


def held_out_evidence(model: Network, memory: Memory) -> Evidence:
    """For the rows that the last fit held out, as the model saw them before it learned them."""
    held, rows = memory.held_out, memory.held_rows
    if held is None or rows is None or rows.examples is None:
        raise InputError(
            "Abstention needs texts that the model has not learned, and it holds none. "
            "Give some as texts, or validation data when training."
        )
    return held.logits, model.familiarity(rows.texts(), counted=rows.in_vocabulary)


def carry_over(whole: Network, pruned: Network, texts: list[str], counted: bool) -> None:
    """Move a pruned copy's threshold by as much as pruning has lowered these texts' cut-off."""
    scope = whole.description.scope
    if scope.threshold is not None:
        before, after = (
            scope.score(m.head, m.evidence(texts)[0], m.familiarity(texts, counted))
            for m in (whole, pruned)
        )
        # Of texts that it has learned, a model refuses fewer than it does of new ones.
        keep = min(scope.keep, float(np.mean(before >= scope.threshold)))
        threshold = scope.threshold + _cut_off(after, keep) - _cut_off(before, keep)
        pruned.description.scope = dataclasses.replace(scope, threshold=threshold)


def fit_scope(model: Network, keep: float, inside: Evidence, outside: Evidence | None) -> Scope:
    """The scope that keeps this share of the texts `inside`, and refuses most `outside`."""
    if len(inside[0]) * (1 - keep) < 1:
        raise InputError(
            f"keep={keep} needs at least {round(1 / (1 - keep)):,} texts that the model has not "
            f"learned, and there are {len(inside[0]):,}."
        )
    scope = Scope()
    if outside is not None and len(outside[0]) >= _LEAST_EXAMPLES:

        def rank_of_inside(candidate: Scope) -> float:
            scores = [candidate.score(model.head, *evidence) for evidence in (inside, outside)]
            return float(rankdata(np.concatenate(scores))[: len(scores[0])].mean())

        scope = max([scope, *map(Scope, _WEIGHTS)], key=rank_of_inside)
    threshold = _cut_off(scope.score(model.head, *inside), keep)
    return dataclasses.replace(scope, threshold=threshold, keep=keep)


def _cut_off(scores: np.ndarray, keep: float) -> float:
    return float(np.quantile(scores, 1 - keep, method="weibull"))
