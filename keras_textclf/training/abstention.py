"""Choosing the score below which a model gives no label."""

import dataclasses
from typing import Any

import numpy as np
from scipy.stats import rankdata

from keras_textclf.core.network import Network
from keras_textclf.core.scope import Scope
from keras_textclf.errors import InputError
from keras_textclf.layers.base import layers_of
from keras_textclf.layers.bert import Encoder
from keras_textclf.training.memory import Memory
from keras_textclf.training.neighbours import independence_weights

#: Logits and familiarity, for some texts.
Evidence = tuple[np.ndarray, np.ndarray]
#: The reward for familiarity, as a multiple of the usual lead of the best logit over the mean one.
_REWARD = 1.25
#: With this many examples of what to refuse, it is the best of these.
_LEAST_EXAMPLES, _REWARDS = 20, (_REWARD, 0.0, 0.3, 0.6, 2.5, 5.0, 10.0)
#: With fewer rivals than this, the logits' spread is much of it the best label's own lead.
_MANY_RIVALS, _SPREAD_WEIGHT = 50, 2.0


def fit_scope(model: Network, memory: Memory, keep: float, texts: Any, out_of_scope: Any) -> Scope:
    """The scope that keeps this share of `texts`, or of the held-out rows, and refuses the most."""
    inside, weights = _held_out(model, memory) if texts is None else (model.evidence(texts), None)
    if len(inside[0]) * (1 - keep) < 1:
        raise InputError(
            f"keep={keep} needs at least {round(1 / (1 - keep)):,} texts that the model has not "
            f"learned, and there are {len(inside[0]):,}."
        )
    outside = None if out_of_scope is None else model.evidence(out_of_scope)
    scope = _best_score(model, inside, outside)
    threshold = _cut_off(scope.score(model.head, *inside), keep, weights)
    return dataclasses.replace(scope, threshold=threshold, keep=keep)


def _held_out(model: Network, memory: Memory) -> tuple[Evidence, np.ndarray | None]:
    """The rows that the last fit held out, as the model saw them before it learned them, and the
    weights with which they stand for new texts."""
    held, rows = memory.held_out, memory.held_rows
    if held is None or rows is None or rows.examples is None:
        raise InputError(
            "Abstention needs texts that the model has not learned, and it holds none. "
            "Give some as texts, or validation data when training."
        )
    evidence = held.logits, model.familiarity(rows.texts(), counted=rows.in_vocabulary)
    if not rows.in_vocabulary or rows.examples.ids:
        return evidence, None
    return evidence, independence_weights(model.head, rows.examples, rows.positions)


def _best_score(model: Network, inside: Evidence, outside: Evidence | None) -> Scope:
    head = model.head
    lead = float(np.mean(inside[0].max(axis=1) - inside[0].mean(axis=1)))
    has_rivals = not head.multi_label and len(head.names) >= _MANY_RIVALS
    # An encoder's logits are far apart only where a text is like its training texts.
    spread_weight = _SPREAD_WEIGHT if has_rivals and not layers_of(model, Encoder) else 0.0
    scopes = [Scope(reward * lead, spread_weight) for reward in _REWARDS]
    if outside is None or len(outside[0]) < _LEAST_EXAMPLES:
        return scopes[0]

    def rank_of_inside(candidate: Scope) -> float:
        scores = [candidate.score(head, *evidence) for evidence in (inside, outside)]
        return float(rankdata(np.concatenate(scores))[: len(scores[0])].mean())

    return max(scopes, key=rank_of_inside)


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


def _cut_off(scores: np.ndarray, keep: float, weights: np.ndarray | None = None) -> float:
    """A new score falls below the k-th least of n with a chance of k / (n + 1)."""
    order = np.argsort(scores)
    weights = np.ones(len(scores)) if weights is None else weights[order] / weights.mean()
    return float(np.interp(1 - keep, np.cumsum(weights) / (len(scores) + 1), scores[order]))
