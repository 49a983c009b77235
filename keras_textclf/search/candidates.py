"""The models that `auto_train` tries."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, Literal, NamedTuple


class Candidate(NamedTuple):
    name: str
    architecture: str
    options: dict[str, Any]
    #: Whether it starts from word vectors that a pretrained encoder made.
    vectors: bool = False
    #: What a student learns from: the unlabelled texts, as the best model before it labels them,
    #: or the best encoder that is over `max_size`.
    learns_from: Literal["pile", "encoder"] | None = None
    #: Of the time that is left, it may use this share. The rest is for refitting, and for others.
    share: float = 0.72

    @property
    def downloads(self) -> bool:
        return self.vectors or self.architecture == "bert" or self.learns_from == "encoder"

    @property
    def is_fine_tuned(self) -> bool:
        return self.architecture == "bert" and not self.options and not self.learns_from


_SUBWORDS, _FROZEN = {"subwords": (3, 4, 5)}, {"trainable": False}
#: Cheapest first, but with the likeliest winners ahead of those that only add variety to an
#: ensemble, since the time may run out.
CANDIDATES = (
    Candidate("fasttext", "fasttext", {}),
    Candidate("fasttext + trigrams", "fasttext", {"ngrams": 3}),
    Candidate("fasttext + subwords", "fasttext", _SUBWORDS),
    Candidate("fasttext, self-trained", "fasttext", _SUBWORDS, learns_from="pile"),
    Candidate("bert, frozen", "bert", _FROZEN, share=0.2),
    Candidate("bert, frozen, self-trained", "bert", _FROZEN, learns_from="pile"),
    Candidate("bert", "bert", {}),
    Candidate("bert, shrunk", "bert", {}, learns_from="encoder"),
    Candidate("textcnn + vectors, self-trained", "textcnn", {}, vectors=True, learns_from="pile"),
    Candidate("rcnn, distilled", "rcnn", {}, learns_from="encoder"),
    Candidate("textcnn, distilled", "textcnn", {}, learns_from="encoder"),
    Candidate("textcnn + vectors", "textcnn", {}, vectors=True),
    Candidate("textcnn", "textcnn", {}),
    Candidate("adversarial_lstm", "adversarial_lstm", {}),
    Candidate("rcnn + vectors", "rcnn", {}, vectors=True),
    Candidate("transformer", "transformer", {}),
    Candidate("rcnn", "rcnn", {}),
    Candidate("textcnn, wide", "textcnn", {"kernel_sizes": (3, 4, 5)}),
    Candidate("bilstm_attention", "bilstm_attention", {}),
    Candidate("bilstm", "bilstm", {}),
)


def pile_first(candidates: Sequence[Candidate]) -> list[Candidate]:
    """With the pile's students ahead of fine-tuning. Under `max_size`, a slow machine would
    otherwise spend all its time on encoders that cannot be shipped."""
    early = list(takewhile(lambda one: not one.is_fine_tuned, candidates))
    return early + sorted(candidates[len(early) :], key=lambda one: one.learns_from != "pile")
