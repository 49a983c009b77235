"""One id for each word."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from keras_textclf.text.arrays import NUMPY, Array, ArrayOps, code_points
from keras_textclf.text.featurizer import LearnedFeaturizer, TextChunks, length_fields
from keras_textclf.text.hashing import hash_runs, prefix_hashes
from keras_textclf.text.matching import longest_match, room_left, walk
from keras_textclf.text.ragged import Ragged
from keras_textclf.text.scanning import Tokens, scan, token_spans
from keras_textclf.text.unicode import HAN_CLASS, word_folding
from keras_textclf.text.vocabulary import (
    RESERVED_KEYS,
    UNKNOWN,
    WORD_TEXTS,
    TextCounter,
    VocabularyCounter,
    text_hashes,
)

MAX_WORDS = 200_000
#: The tokens that are read of a text, unless the user says otherwise.
MAX_LENGTH = 1024
LONGEST_CHINESE_WORD = 6
#: Stands in the vocabulary for a word that is not spelled out.
UNSPELLED = "[RARE]"
_STEM_LETTERS = 4
_RESERVED_WORDS = ["[PAD]", "[UNK]"]
_HAN = f"[{HAN_CLASS}]"
_CHINESE_WORD = re.compile(f"{_HAN}{{2,{LONGEST_CHINESE_WORD}}}")


@dataclass(eq=False)
class WordFeaturizer(LearnedFeaturizer):
    spelling: np.ndarray  # The words in UTF-8, one a line.
    join_chinese: bool = False  # Whether runs of Han are cut into the vocabulary's words.
    _learns_chinese_words: ClassVar[bool] = True

    @classmethod
    def of(cls, words: Sequence[str]) -> tuple[Self, np.ndarray]:
        """The featurizer of those of `words` that are one token or one Chinese word, and the
        place in `words` that each came from. Of two that fold alike, the first is kept.

        It spells out none of them, since the list may have been made from private texts.
        """
        tokens = scan(NUMPY, word_folding(), code_points(words))
        lengths = Ragged.split(NUMPY, None, tokens.is_end).lengths
        keys = hash_runs(tokens.hashes, lengths + 1)
        chinese = np.array([bool(_CHINESE_WORD.fullmatch(word)) for word in words], bool)
        usable = np.flatnonzero((lengths[: len(words)] == 1) | chinese)
        places = np.sort(usable[np.unique(keys[usable], return_index=True)[1]])
        return cls.of_hashes(keys[places], join_chinese=bool(chinese[places].any())), places

    @classmethod
    def of_hashes(cls, keys: np.ndarray, join_chinese: bool = False) -> Self:
        spelling = _spell([*_RESERVED_WORDS, *[UNSPELLED] * len(keys)])
        keys = np.append(RESERVED_KEYS, keys)
        return cls(MAX_LENGTH, word_folding(), keys, np.zeros_like(keys), spelling, join_chinese)

    @classmethod
    def learn(cls, chunks: TextChunks, max_length: int | None, lexicon: Self | None = None) -> Self:
        """`lexicon` supplies Chinese words; so do texts that are already segmented."""
        return cls.learn_with_words(chunks, max_length, lexicon)[0]

    @classmethod
    def learn_with_words(
        cls, chunks: TextChunks, max_length: int | None, lexicon: Self | None = None
    ) -> tuple[Self, list[str]]:
        """As `learn`, and every word by id, even those that the featurizer does not spell out."""
        segmented = cls.of(_segmented_words(chunks()) if cls._learns_chinese_words else [])[0]
        lexicon = segmented if lexicon is None else lexicon.extend(segmented)
        lexicon = dataclasses.replace(lexicon, **length_fields(max_length, MAX_LENGTH))
        counter, texts_with = VocabularyCounter(MAX_WORDS), TextCounter(WORD_TEXTS, 5 * MAX_WORDS)
        names = dict(zip(RESERVED_KEYS.tolist(), _RESERVED_WORDS, strict=True))
        for texts in chunks():
            tokens = scan(NUMPY, lexicon.folding, lexicon.limit(NUMPY, code_points(texts)))
            keys, places = lexicon._join(NUMPY, tokens.training_hashes())
            places = np.arange(len(keys)) if places is None else places
            is_identifier = tokens.is_identifier[places]
            # Two texts that differ only in an identifier are one text, as far as its words go.
            owners = text_hashes(np.where(is_identifier, UNKNOWN, keys))
            seen, first, second = _two_places(keys, owners)
            texts_with.add(np.tile(seen, 2), owners[np.append(first, second)])

            new = first[[key not in names for key in seen.tolist()]]
            spelled = _spellings(tokens, keys[new], places[new], places[new + 1] - 1)
            names.update(zip(keys[new].tolist(), spelled, strict=True))
            identifier_texts = text_hashes(keys)[is_identifier]
            if counter.add(keys[~is_identifier], keys[is_identifier], identifier_texts):
                held = [*RESERVED_KEYS.tolist(), *counter.held_keys().tolist()]
                names = {key: names[key] for key in held}
        keys, counts = counter.vocabulary()
        words = [names[key] for key in keys.tolist()]
        is_shared = texts_with.is_common(keys) | np.isin(keys, RESERVED_KEYS)
        spelling = _spell(np.where(is_shared, np.array(words, object), UNSPELLED))
        return dataclasses.replace(lexicon, keys=keys, counts=counts, spelling=spelling), words

    @property
    def words(self) -> list[str]:
        """The vocabulary by id, with `UNSPELLED` for words that fewer than two texts had."""
        return self.spelling.tobytes().decode().split("\n")

    def _encode(self, xp: ArrayOps, codes: Array) -> Ragged:
        keys, _ = self._join(xp, xp.shared(scan, self.folding, codes).known_hashes(xp, self.index))
        return Ragged.split(xp, self.index.find(xp, keys, UNKNOWN), keys == 0)

    def token_ids(self, xp: ArrayOps, tokens: Tokens) -> Array:
        """Unless it joins Chinese words."""
        return self.index.find(xp, tokens.known_hashes(xp, self.index), UNKNOWN)

    def _join(self, xp: ArrayOps, hashes: Array) -> tuple[Array, Array]:
        """The hashes once known Chinese words are joined up, and each one's first token."""
        if not self.join_chinese:
            return hashes, None
        first = (hashes == 0) | (xp.shift(hashes) == 0)
        prefixes = prefix_hashes(xp, hashes, LONGEST_CHINESE_WORD)
        room = room_left(xp, first)
        lengths, ids = longest_match(xp, self.index, prefixes, room)
        keys = xp.where(lengths > 1, xp.take(self.keys, ids), hashes)
        most_steps = sum(self.character_limit) if self.tail_length else self.max_length
        places = xp.nonzero(walk(xp, first, lengths, xp.upper_bound(room, most_steps)))
        return xp.take(keys, places), places

    def read_words(self, text: str) -> list[str]:
        text = self._limited(text)
        spans = token_spans(text, self.folding)
        _, places = self._join(NUMPY, scan(NUMPY, self.folding, code_points([text])).hashes)
        bounds = itertools.pairwise(range(len(spans) + 1) if places is None else places)
        return self._cut([text[spans[first][0] : spans[stop - 1][1]] for first, stop in bounds])

    def select(self, ids: np.ndarray) -> Self:
        words = self.words
        return dataclasses.replace(super().select(ids), spelling=_spell(words[i] for i in ids))

    def relearn(self, chunks: TextChunks) -> Self:
        return self.learn(chunks, None if self.tail_length else self.max_length, self)

    def extend(self, other: Self) -> Self:
        extended, other_words = super().extend(other), other.words
        words = [*self.words, *[UNSPELLED] * (extended.size - self.size)]
        for own_id, other_id in enumerate(other.index.find(NUMPY, extended.keys, 0).tolist()):
            if other_id and words[own_id] == UNSPELLED:
                words[own_id] = other_words[other_id]
        joins = self.join_chinese or other.join_chinese
        return dataclasses.replace(extended, spelling=_spell(words), join_chinese=joins)


def stem_numbers(words: Sequence[str]) -> np.ndarray:
    """A number for each word, which those that begin alike share. An unspelled one has its own."""
    stems = (
        place if word == UNSPELLED else word[:_STEM_LETTERS] for place, word in enumerate(words)
    )
    numbers: dict[int | str, int] = {}
    return np.array([numbers.setdefault(stem, len(numbers)) for stem in stems])


def _two_places(keys: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct keys, and for each two of its places: in different texts, if it has such."""
    order = np.argsort(keys)
    is_first = np.append(True, np.diff(keys[order]) != 0)
    first = order[is_first]
    groups = np.cumsum(is_first) - 1
    elsewhere = owners[order] != owners[first][groups]
    return keys[first], first, NUMPY.put(first, groups[elsewhere], order[elsewhere])


def _spellings(tokens: Tokens, keys: np.ndarray, first: np.ndarray, last: np.ndarray) -> list[str]:
    """How each key is spelled: as its tokens are, or without their accents."""
    spelled = tokens.strings(first, last)
    stripped = np.flatnonzero((first == last) & (keys != tokens.hashes[first]))
    if len(stripped):
        bare_tokens = dataclasses.replace(tokens, chars=tokens.bare_chars)
        for place, word in zip(stripped, bare_tokens.strings(first[stripped]), strict=True):
            spelled[place] = word
    # The characters of a Chinese word may have spaces between them.
    for place in np.flatnonzero(first != last):
        spelled[place] = spelled[place].replace(" ", "")
    return spelled


def _spell(words: Iterable[str]) -> np.ndarray:
    return np.frombuffer("\n".join(words).encode(), np.uint8)


def _segmented_words(chunks: Iterable[Sequence[str]]) -> list[str]:
    """The Chinese words of texts in which a segmenter has put spaces between the words."""
    words: dict[str, None] = {}
    for texts in chunks:
        text = "\n".join(texts)
        sample = text[:20_000]
        gaps = len(re.findall(f"{_HAN} +(?={_HAN})", sample))
        if gaps > 0.2 * len(re.findall(_HAN, sample)) and len(words) < 5 * MAX_WORDS:
            words.update(dict.fromkeys(filter(_CHINESE_WORD.fullmatch, text.split())))
    return list(words)
