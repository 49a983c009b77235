"""Which words of a text a prediction rests on, found by removing them one at a time."""

import html
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from keras_textclf.checks import as_scores
from keras_textclf.errors import InputError
from keras_textclf.evaluation.terminal import printable
from keras_textclf.heads import Head

Predict = Callable[[list[str]], Any]

# The most variants of one text that are scored, and the most characters in all of them together.
_MAX_VARIANTS = 400
_MAX_CHARACTERS = 2_000_000
_MIN_VARIANTS = 8
# A score below this stays pale even when it is the largest in its text.
_FAINT_SCORE = 0.25
_SHADES = 4
_ANSI_BACKGROUNDS = {1: 194, 2: 157, 3: 120, 4: 83, -1: 224, -2: 217, -3: 210, -4: 203}


class Word(NamedTuple):
    """`text[start:end]`, and by how much the log-odds of the label fall without it."""

    text: str
    start: int
    end: int
    score: float


@dataclass(frozen=True, repr=False)
class Explanation:
    """A score for each word of a text: positive for the label, negative against it.

    Printing it in a terminal or showing it in a notebook gives the text in colour.
    """

    text: str
    label: Any
    probability: float
    words: list[Word]

    def top(self, count: int = 5) -> list[Word]:
        """The words that speak most for the label, strongest first."""
        return sorted((w for w in self.words if w.score > 0), key=lambda w: -w.score)[:count]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"words": [word._asdict() for word in self.words]}

    def to_terminal(self, color: bool = True) -> str:
        """The label, the text (green for, red against) and the strongest words."""
        text = "".join(
            f"\x1b[38;5;16;48;5;{_ANSI_BACKGROUNDS[shade]}m{printable(piece)}\x1b[0m"
            if color and shade
            else printable(piece)
            for piece, _, shade in self._pieces()
        )
        strongest = "  ".join(f"{printable(word.text)} {word.score:+.2f}" for word in self.top())
        heading = f"{printable(self.label)} ({self.probability:.1%})"
        return f"{heading}\n{text}\n{strongest}".removesuffix("\n")

    def to_html(self, limit: int | None = None) -> str:
        """The escaped text with its words marked, cut to `limit` characters."""
        return "".join(
            f'<mark title="{score:+.2f}" style="color:inherit;background:'
            f'rgba({"26,160,110" if shade > 0 else "235,90,60"},{0.13 * abs(shade):.2f})">'
            f"{html.escape(printable(piece))}</mark>"
            if shade
            else html.escape(printable(piece))
            for piece, score, shade in self._pieces(limit)
        )

    def _repr_html_(self) -> str:
        label = html.escape(printable(self.label))
        return f'<p><b>{label}</b> ({self.probability:.1%})</p><p dir="auto">{self.to_html()}</p>'

    def __repr__(self) -> str:
        return self.to_terminal(color=sys.stdout.isatty() and not os.environ.get("NO_COLOR"))

    def _pieces(self, limit: int | None = None) -> Iterator[tuple[str, float, int]]:
        """The words and the gaps between them, each with its score and its signed shade."""
        scale = max([_FAINT_SCORE, *(abs(word.score) for word in self.words)])
        text, position = self.text[:limit], 0
        for word in self.words:
            if word.end > len(text):
                break
            yield text[position : word.start], 0.0, 0
            yield word.text, word.score, round(_SHADES * word.score / scale)
            position = word.end
        yield text[position:] + ("…" if len(text) < len(self.text) else ""), 0.0, 0


def explain_by_occlusion(
    predict: Predict,
    text: str,
    spans: Sequence[tuple[int, int]],
    head: Head,
    choose: Callable[[np.ndarray], int],
) -> Explanation:
    """Score the words at `spans` with one call of `predict`.

    `choose` is given the probabilities of the whole text and returns the column to explain. A long
    text is scored in runs of neighbouring words, which share their run's score equally.
    """
    variants = min(_MAX_VARIANTS, max(_MIN_VARIANTS, _MAX_CHARACTERS // max(len(text), 1)))
    runs = _runs(len(spans), variants)
    texts = [text, *(_without(text, spans[a][0], spans[b - 1][1]) for a, b in runs)]
    probabilities = as_scores(predict(texts), "the result of predict", len(head.names))
    if len(probabilities) != len(texts) or not np.isfinite(probabilities).all():
        raise InputError("predict must return one row of finite probabilities per text.")
    column = choose(probabilities[0])
    odds = head.log_odds(probabilities, column)
    words = [
        Word(text[start:end], start, end, drop / (last - first))
        for (first, last), drop in zip(runs, (odds[0] - odds[1:]).tolist(), strict=True)
        for start, end in spans[first:last]
    ]
    return Explanation(text, head.names[column], float(probabilities[0, column]), words)


def _runs(words: int, most: int) -> list[tuple[int, int]]:
    """At most `most` ranges that cover the words. They lengthen towards the end of the text,
    because a model cuts long texts there."""
    runs: list[tuple[int, int]] = []
    start = 0
    for left in range(most, 0, -1):
        if start == words:
            break
        growth = (words / (start + 1)) ** (1 / left) - 1
        length = 1 if words - start <= left else max(1, round((start + 1) * growth))
        end = words if left == 1 else min(start + length, words)
        runs.append((start, end))
        start = end
    return runs


def _without(text: str, start: int, end: int) -> str:
    """The text with a stretch removed. A space stops the words on either side from fusing."""
    return f"{text[:start]} {text[end:]}"
