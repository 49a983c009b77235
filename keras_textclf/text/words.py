"""One id for each word."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from keras_textclf.text.arrays import NUMPY, Array, ArrayOps, code_points
from keras_textclf.text.featurizer import KeyedFeaturizer, TextChunks
from keras_textclf.text.hashing import hash_runs, prefix_hashes
from keras_textclf.text.matching import longest_match, room_left, walk
from keras_textclf.text.scanning import Rows, scan
from keras_textclf.text.unicode import HAN, word_table
from keras_textclf.text.vocabulary import RESERVED_KEYS, UNKNOWN, KeyCounter, choose_max_length

MAX_WORDS = 200_000
LONGEST_CHINESE_WORD = 6
_HAN = "[" + "".join(f"{chr(low)}-{chr(high)}" for low, high in HAN) + "]"
_CHINESE_WORD = re.compile(f"{_HAN}{{2,{LONGEST_CHINESE_WORD}}}")


@dataclass(eq=False)
class WordFeaturizer(KeyedFeaturizer):
    spelling: np.ndarray  # The words in UTF-8, one a line.
    join_chinese: bool = False  # Whether runs of Han are cut into the vocabulary's words.

    @classmethod
    def of(cls, words: Sequence[str]) -> tuple[Self, np.ndarray]:
        """The featurizer of those of `words` that are one token or one Chinese word, and the
        place in `words` that each came from. Of two that fold alike, the first is kept."""
        tokens = scan(NUMPY, word_table(), code_points(words))
        _, starts, lengths = Rows.split(NUMPY, tokens.hashes, tokens.hashes == 0)
        keys = hash_runs(tokens.hashes, lengths + 1)
        chinese = np.array([bool(_CHINESE_WORD.fullmatch(word)) for word in words], bool)
        usable = np.flatnonzero((lengths[: len(words)] == 1) | chinese)
        places = np.sort(usable[np.unique(keys[usable], return_index=True)[1]])
        folded = zip(places.tolist(), tokens.strings(starts[places]), strict=True)
        spelled = [words[place] if chinese[place] else word for place, word in folded]
        keys = np.append(RESERVED_KEYS, keys[places])
        spelling = _spell(["[PAD]", "[UNK]", *spelled])
        joins = bool(chinese[places].any())
        return cls(1 << 16, word_table(), keys, np.zeros_like(keys), spelling, joins), places

    @classmethod
    def learn(cls, chunks: TextChunks, max_length: int | None, lexicon: Self | None = None) -> Self:
        """`lexicon` supplies Chinese words; so do texts that are already segmented."""
        segmented = cls.of(_segmented_words(chunks()))[0]
        lexicon = segmented if lexicon is None else lexicon.extend(segmented)
        counter, lengths = KeyCounter(MAX_WORDS), []
        joined = dict(zip(lexicon.keys.tolist(), lexicon.words, strict=True))
        names: dict[int, str] = {}
        for texts in chunks():
            tokens = scan(NUMPY, lexicon.table, code_points(texts))
            keys, places = lexicon._join(NUMPY, tokens.hashes)
            lengths.append(Rows.split(NUMPY, keys, keys == 0).lengths)
            seen, first = np.unique(keys, return_index=True)
            new = np.array([key not in names for key in seen.tolist()])
            spelled = tokens.strings(first[new] if places is None else places[first[new]])
            names.update(zip(seen[new].tolist(), spelled, strict=True))
            if counter.add(keys):
                names = {key: names[key] for key in counter.keys.tolist()}
        keys, counts = counter.vocabulary()
        words = [joined.get(key) or names[key] for key in keys.tolist()]
        max_length = max_length or choose_max_length(np.concatenate(lengths))
        return cls(max_length, lexicon.table, keys, counts, _spell(words), lexicon.join_chinese)

    @property
    def words(self) -> list[str]:
        """The vocabulary, by id."""
        return self.spelling.tobytes().decode().split("\n")

    def encode(self, xp: ArrayOps, codes: Array) -> Rows:
        keys, _ = self._join(xp, scan(xp, self.table, codes).hashes)
        return Rows.split(xp, self.index.find(xp, keys, UNKNOWN), keys == 0)

    def _join(self, xp: ArrayOps, hashes: Array) -> tuple[Array, Array]:
        """The hashes once known Chinese words are joined up, and each one's first token."""
        if not self.join_chinese:
            return hashes, None
        first = (hashes == 0) | (xp.shift(hashes) == 0)
        prefixes = prefix_hashes(xp, hashes, LONGEST_CHINESE_WORD)
        lengths, ids = longest_match(xp, self.index, prefixes, room_left(xp, first))
        keys = xp.where(lengths > 1, xp.take(self.keys, ids), hashes)
        places = xp.nonzero(walk(xp, first, lengths, self.max_length))
        return xp.take(keys, places), places

    def select(self, ids: np.ndarray) -> Self:
        words = self.words
        return dataclasses.replace(super().select(ids), spelling=_spell(words[i] for i in ids))

    def relearn(self, chunks: TextChunks) -> Self:
        return self.learn(chunks, self.max_length, self)

    def extend(self, other: Self) -> Self:
        words = other.words
        new = [words[i] for i in np.flatnonzero(~np.isin(other.keys, self.keys))]
        return dataclasses.replace(
            super().extend(other),
            spelling=_spell([*self.words, *new]),
            join_chinese=self.join_chinese or other.join_chinese,
        )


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
