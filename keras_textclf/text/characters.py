"""Featurizers that read characters: for CharCNN, and for ELMo's character encoder."""

import dataclasses
import string
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from keras_textclf.text.accents import may_be_accented, strip_accents
from keras_textclf.text.arrays import NUMPY, Array, ArrayOps, code_points
from keras_textclf.text.featurizer import Featurizer, LearnedFeaturizer, TextChunks, length_fields
from keras_textclf.text.ragged import Ragged
from keras_textclf.text.scanning import fold, scan, token_spans
from keras_textclf.text.unicode import KINDS, SPACE, word_folding
from keras_textclf.text.utf8 import utf8
from keras_textclf.text.vocabulary import (
    RESERVED_KEYS,
    UNKNOWN,
    WORD_TEXTS,
    KeyCounter,
    TextCounter,
    text_hashes,
)
from keras_textclf.text.words import WordFeaturizer

#: The 69 characters of Zhang, Zhao and LeCun 2015. A space is not one of them.
ALPHABET = string.ascii_lowercase + string.digits + string.punctuation + "\n"
_FIXED_KEYS = np.append(RESERVED_KEYS, [ord(char) for char in ALPHABET])
_MOST_CHARACTERS = 20_000
_LEAST_LENGTH, _MOST_LENGTH = 108, 1014
#: The fixed alphabet serves up to this share of other characters, and of accented letters.
_MOST_FOREIGN, _MOST_ACCENTED = 0.05, 0.002
#: The words that ELMo reads of a text, unless the user says otherwise.
ELMO_LENGTH = 512


@dataclass(eq=False)
class CharFeaturizer(LearnedFeaturizer):
    """One id for each character. A run of white space is one space, and none at either end."""

    _characters_per_step: ClassVar[int] = 4

    @classmethod
    def learn(cls, chunks: TextChunks, max_length: int | None, learned: bool = False) -> Self:
        """With the fixed alphabet if that covers the text, else with the text's own."""
        folding, lengths = word_folding(spaces=True), []
        counter = KeyCounter(_MOST_CHARACTERS)
        texts_with = TextCounter(WORD_TEXTS, _MOST_CHARACTERS)
        for texts in chunks():
            codes = code_points(texts)
            chars = _characters(NUMPY, folding, codes).astype(np.int64)
            lengths.append(Ragged.split(NUMPY, None, chars == 0).lengths)
            counter.add(chars)
            if (beyond_ascii := chars > 127).any():
                texts_with.add(chars[beyond_ascii], text_hashes(chars)[beyond_ascii])
        keys, counts = counter.vocabulary()
        if learned or not _fits_fixed_alphabet(keys, counts):
            keys, counts = _own_alphabet(keys, counts, texts_with.is_common(keys))
        else:
            keys, counts = _FIXED_KEYS, np.full(len(_FIXED_KEYS), counts.sum())
        needed = _needed_length(np.concatenate(lengths))
        return cls(folding=folding, keys=keys, counts=counts, **length_fields(max_length, needed))

    @property
    def is_fixed(self) -> bool:
        return np.array_equal(self.keys, _FIXED_KEYS)

    @property
    def required_ids(self) -> np.ndarray:
        return np.arange(self.size) if self.is_fixed else super().required_ids

    def relearn(self, chunks: TextChunks) -> Self:
        if self.is_fixed:
            return dataclasses.replace(self, folding=word_folding(spaces=True))
        return self.learn(chunks, self.max_length, learned=True)

    def _encode(self, xp: ArrayOps, codes: Array) -> Ragged:
        chars = _characters(xp, self.folding, codes)
        ids = self.index.find(xp, xp.long(chars), UNKNOWN)
        falls_back = (ids == UNKNOWN) & may_be_accented(chars)

        def without_accents() -> list[Array]:
            bare_ids = self.index.find(xp, xp.long(strip_accents(xp, chars)), UNKNOWN)
            return [xp.where(falls_back, bare_ids, ids)]

        return Ragged.split(
            xp, xp.if_any(falls_back, without_accents, lambda: [ids])[0], chars == 0
        )


def _characters(xp: ArrayOps, folding: np.ndarray, codes: Array) -> Array:
    chars, kinds = fold(xp, folding, codes)
    is_space = kinds == SPACE
    after_gap = xp.shift(is_space) | (xp.shift(chars) == 0)
    chars, is_space = xp.compress(~(is_space & after_gap), chars, is_space)
    return xp.compress(~(is_space & (xp.following(chars) == 0)), chars)[0]


def _needed_length(lengths: np.ndarray) -> int:
    """A quarter more than 99% of the texts need, as a multiple of 8. The network is this wide."""
    needed = 8 * np.ceil(1.25 * np.percentile(lengths, 99) / 8)
    return int(np.clip(needed, _LEAST_LENGTH, _MOST_LENGTH))


def _fits_fixed_alphabet(keys: np.ndarray, counts: np.ndarray) -> bool:
    is_foreign = ~np.isin(keys, [*_FIXED_KEYS, ord(" ")])
    is_accented = is_foreign & (strip_accents(NUMPY, keys) != keys)
    foreign, accented = counts[is_foreign].sum(), counts[is_accented].sum()
    return foreign <= _MOST_FOREIGN * counts.sum() and accented <= _MOST_ACCENTED * counts.sum()


def _own_alphabet(
    keys: np.ndarray, counts: np.ndarray, is_shared: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """ASCII, then the other characters that two texts have, in the order of their code points.

    ASCII's characters share one count, so nothing here depends on which an identifier holds.
    """
    ascii_keys = np.append(_FIXED_KEYS, ord(" "))
    ascii_counts = np.full(len(ascii_keys), counts[keys < 128].sum() // len(ALPHABET) + 1)
    ascii_counts[: len(RESERVED_KEYS)] = 0
    order = np.flatnonzero(is_shared)[np.argsort(keys[is_shared])]
    return np.append(ascii_keys, keys[order]), np.append(ascii_counts, counts[order])


@dataclass(eq=False)
class ElmoFeaturizer(Featurizer):
    """Each word, case kept, as [start, its first 48 UTF-8 bytes, end, filler...], all plus one."""

    folding: np.ndarray
    _START, _END, _FILLER, _WIDTH = 258, 259, 260, 50

    @classmethod
    def learn(cls, chunks: TextChunks, max_length: int | None) -> Self:
        return cls(folding=word_folding(cased=True), **length_fields(max_length, ELMO_LENGTH))

    @property
    def shape(self) -> tuple[int | None, ...]:
        return (None, self._WIDTH)

    def read_words(self, text: str) -> list[str]:
        text = self._limited(text)
        return self._cut([text[start:end] for start, end in token_spans(text, self.folding)])

    def _encode(self, xp: ArrayOps, codes: Array) -> Ragged:
        tokens = scan(xp, self.folding, codes)
        data, sizes = utf8(xp, xp.index(tokens.chars))
        offsets = xp.totals(sizes)
        starts = xp.take(offsets, tokens.starts)[:, None]
        lengths = xp.minimum(xp.take(offsets, tokens.ends)[:, None] - starts, self._WIDTH - 2)
        slots = xp.arange(self._WIDTH)
        ids = xp.take(data, xp.minimum(starts + slots, xp.size(data) - 1))
        ids = xp.where(slots == 0, self._START, ids)
        ids = xp.where(slots == lengths + 1, self._END, ids)
        ids = xp.where(slots > lengths + 1, self._FILLER, ids)
        return Ragged.split(xp, xp.where(lengths > 0, ids + 1, 0), tokens.is_end)


@dataclass(eq=False)
class ElmoWordFeaturizer(WordFeaturizer):
    """An id for each of `ElmoFeaturizer`'s words. It reads an identifier in parts, as that does,
    but learns none of them."""

    _learns_chinese_words: ClassVar[bool] = False

    @classmethod
    def learn_with_words(
        cls, chunks: TextChunks, max_length: int | None, lexicon: Self | None = None
    ) -> tuple[Self, list[str]]:
        learned, words = super().learn_with_words(chunks, max_length, lexicon)
        # Characters are folded as for any vocabulary, but are of the kinds by which ELMo cuts.
        folding = word_folding() // KINDS * KINDS + word_folding(cased=True) % KINDS
        lengths = length_fields(max_length, ELMO_LENGTH)
        return dataclasses.replace(learned, folding=folding, **lengths), words
