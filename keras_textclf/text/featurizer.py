"""What every featurizer shares: where it cuts a text, padding, and a plain form to save."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from keras_textclf.errors import InputError
from keras_textclf.text.arrays import NUMPY, Array, ArrayOps, SharingOps, code_points
from keras_textclf.text.hashing import KeyIndex
from keras_textclf.text.ragged import Ragged, keep_ends
from keras_textclf.text.vocabulary import PAD, UNKNOWN

#: Gives the training texts, a few thousand at a time, as often as it is called.
TextChunks = Callable[[], Iterable[Sequence[str]]]
CHARACTER_LIMIT = 1 << 17


def length_fields(max_length: int | None, default: int) -> dict[str, Any]:
    """A featurizer's lengths. The user's `max_length` reads the start; the default, both ends."""
    if max_length:
        return {"max_length": max_length, "tail_length": 0}
    return {"max_length": default, "tail_length": default // 2}


class TextBatch:
    """Some texts, and the work on them that featurizers can share."""

    def __init__(self, texts: Sequence[Any]) -> None:
        self.texts, self.xp = texts, SharingOps()

    @cached_property
    def codes(self) -> np.ndarray:
        return code_points(self.texts)


@dataclass(eq=False)
class Featurizer:
    """Turns texts into one padded int32 array. Fields are integers or arrays, and are saved."""

    kinds: ClassVar[dict[str, type["Featurizer"]]] = {}
    max_length: int
    #: How much of `max_length` is taken from the end of a text that is longer.
    tail_length: int = dataclasses.field(default=0, kw_only=True)
    #: Raw characters that are allowed for each step of `max_length`; see `character_limit`.
    _characters_per_step: ClassVar[int] = 16

    def __init_subclass__(cls) -> None:
        cls.kinds[cls.__name__] = cls

    @property
    def shape(self) -> tuple[int | None, ...]:
        """Of one text's array."""
        return (None,)

    def encode(self, xp: ArrayOps, codes: Array) -> Ragged:
        """The ids of each text in `codes`, not yet cut to `max_length`, in any runtime."""
        return self._encode(xp, self.limit(xp, codes))

    def _encode(self, xp: ArrayOps, codes: Array) -> Ragged:
        raise NotImplementedError

    @property
    def character_limit(self) -> tuple[int, int]:
        """How many code points of a raw text are ever looked at: of its start, and of its end."""
        total = max(CHARACTER_LIMIT, self._characters_per_step * self.max_length)
        tail = total // 2 if self.tail_length else 0
        return total - tail, tail

    def limit(self, xp: ArrayOps, codes: Array) -> Array:
        return xp.shared(keep_ends, codes, *self.character_limit)

    def pad(self, xp: ArrayOps, sequences: Ragged) -> Array:
        return sequences.pad(xp, self.max_length, self.tail_length)

    def is_cut(self, lengths: np.ndarray) -> np.ndarray:
        return lengths > self.max_length

    def encode_texts(self, texts: Sequence[Any]) -> Ragged:
        return self.encode_batch(TextBatch(texts))

    def encode_batch(self, batch: TextBatch) -> Ragged:
        values, starts, lengths = self.encode(batch.xp, batch.codes)
        return Ragged(values.astype(np.int32, copy=False), starts, lengths)

    def read_words(self, text: str) -> list[str]:
        """The part of `text` that each step of its array stands for, where a step is a word."""
        raise NotImplementedError

    def _cut(self, words: list[str]) -> list[str]:
        if len(words) <= self.max_length:
            return words
        return words[: self.max_length - self.tail_length] + words[len(words) - self.tail_length :]

    def _limited(self, text: str) -> str:
        head, tail = self.character_limit
        return text if len(text) <= head + tail else text[:head] + text[len(text) - tail :]

    def drop_words(self, ids: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Word dropout: a training batch with some of its rare words made unknown."""
        return ids

    def state(self) -> dict[str, np.ndarray]:
        fields = {f.name: np.asarray(getattr(self, f.name)) for f in dataclasses.fields(self)}
        return {"kind": np.asarray(type(self).__name__), **fields}

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray]) -> "Featurizer":
        fields: dict[str, Any] = {
            name: value if value.ndim else value.item() for name, value in state.items()
        }
        return cls.kinds[fields.pop("kind")](**fields)

    def fingerprint(self) -> bytes:
        """Equal for two featurizers whose ids mean the same."""
        return type(self).__name__.encode()


@dataclass(eq=False)
class VocabularyFeaturizer(Featurizer):
    """A featurizer that folds text with `folding`, and whose ids are positions in `keys`."""

    folding: np.ndarray
    keys: np.ndarray

    @cached_property
    def index(self) -> KeyIndex:
        return KeyIndex(self.keys)

    @property
    def size(self) -> int:
        return len(self.keys)

    def fingerprint(self) -> bytes:
        return hashlib.sha256(self.keys.tobytes()).digest()

    @property
    def required_ids(self) -> np.ndarray:
        """The ids that pruning must keep."""
        raise NotImplementedError

    @property
    def can_be_pruned(self) -> bool:
        return len(self.required_ids) < self.size

    def id_counts(self, chunks: TextChunks) -> np.ndarray:
        """How often the training texts, which `chunks` gives if they are at hand, have each id."""
        raise NotImplementedError

    def select(self, ids: np.ndarray) -> Self:
        """With only these ids, renumbered in the order given."""
        raise NotImplementedError


@dataclass(eq=False)
class LearnedFeaturizer(VocabularyFeaturizer):
    """One whose keys were learned from the training texts, with how often those had each."""

    counts: np.ndarray

    def drop_words(self, ids: np.ndarray, random: np.random.Generator) -> np.ndarray:
        dropped = random.random(ids.shape, np.float32) < self._dropout_rates.take(ids)
        return np.where(dropped, np.minimum(ids, UNKNOWN), ids)

    @cached_property
    def _dropout_rates(self) -> np.ndarray:
        """The chance of dropping each word. The rarest are most like the unknown ones."""
        return (0.1 / np.maximum(self.counts, 1)).astype(np.float32)

    @property
    def required_ids(self) -> np.ndarray:
        return np.array([PAD, UNKNOWN])

    def id_counts(self, chunks: TextChunks) -> np.ndarray:
        return self.counts

    def select(self, ids: np.ndarray) -> Self:
        return dataclasses.replace(self, keys=self.keys[ids], counts=self.counts[ids])

    def grown(self, chunks: TextChunks) -> Self:
        """With the keys of more texts after its own, which keep their ids, and all the counts."""
        fresh = self.relearn(chunks)
        grown = self.extend(fresh)
        counts = grown.counts.copy()
        counts[: self.size] += fresh.counts[fresh.index.find(NUMPY, self.keys, PAD)]
        return dataclasses.replace(grown, counts=counts)

    def relearn(self, chunks: TextChunks) -> Self:
        """A featurizer of the same settings with the vocabulary of other texts."""
        raise NotImplementedError

    def extend(self, other: Self) -> Self:
        """With `other`'s new keys after this one's, which keep their ids. It folds text as
        `other` does, since an older folding may not know an identifier when it sees one."""
        new = other.select(np.flatnonzero(~np.isin(other.keys, self.keys)))
        keys, counts = np.append(self.keys, new.keys), np.append(self.counts, new.counts)
        return dataclasses.replace(self, folding=other.folding, keys=keys, counts=counts)


@dataclass(eq=False)
class IdFeaturizer(Featurizer):
    """For people who bring their own integer ids. Id 0 is padding, wherever it stands."""

    size: int

    def _encode(self, xp: ArrayOps, codes: Array) -> Ragged:
        raise InputError("This model was built with vocab_size=, so it takes ids and not text.")

    def encode_batch(self, batch: TextBatch) -> Ragged:
        sequences = [np.asarray(ids) for ids in batch.texts]
        for ids in sequences:
            if ids.size and (ids.ndim != 1 or ids.dtype.kind not in "iu"):
                raise InputError("This model was built with vocab_size=; give it lists of ids.")
            if ids.size and not 0 <= ids.min() <= ids.max() < self.size:
                raise InputError(f"texts holds an id outside 0 to vocab_size - 1, {self.size - 1}.")
        values = np.concatenate([np.append(ids[ids != 0], 0) for ids in sequences]).astype(np.int32)
        return Ragged.split(NUMPY, values, values == 0)
