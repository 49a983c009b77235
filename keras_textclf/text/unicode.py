"""Tables from a code point to its folded form and its class.

A table is int32 [planes, code points]. Plane k holds the k-th character that a code point
becomes, as `4 * (folded - code point) + class`. A model stores its table, so another Python's
Unicode version changes nothing.
"""

import string
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain

import numpy as np

IGNORED, SPACE, WORD, SINGLE = range(4)
CODE_POINTS = 0x110000

_Ranges = tuple[tuple[int, int], ...]
HAN: _Ranges = ((0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF))
_THAI_LAO, _MYANMAR, _KHMER = (0xE00, 0xEFF), (0x1000, 0x109F), (0x1780, 0x17FF)
_UNSPACED = (*HAN, _THAI_LAO, _MYANMAR, _KHMER, (0x3005, 0x3007), (0x3040, 0x31FF))
_HANGUL = (0xAC00, 0xD7A3)
_SELECTORS = ((0xFE00, 0xFE0F), (0xE0100, 0xE01EF))
_BERT_HAN = (*HAN[:3], (0x20000, 0x2A6DF), (0x2A700, 0x2B81F), (0x2B920, 0x2CEAF))
_TYPOGRAPHY = str.maketrans("‘’“”–—‐", "''\"\"---")


def within(code: int, ranges: _Ranges) -> bool:
    return any(low <= code <= high for low, high in ranges)


def _irregular() -> Iterator[int]:
    """The code points outside the big uniform blocks, which are filled wholesale."""
    blocks = (1, 0x3400), (0x4DC0, 0x4E00), (0xA000, 0xAC00), (0xD7A4, 0xD800), (0xF900, 0x20000)
    return chain(*(range(*block) for block in (*blocks, (0x2F800, 0x2FA20), (0xE0000, 0xE01F0))))


def _fill(table: np.ndarray, codes: Iterator[int], rule: Callable[[str], list]) -> np.ndarray:
    for code in codes:
        table[0, code] = IGNORED
        for plane, (folded, kind) in enumerate(rule(chr(code))):
            table[plane, code] = 4 * (folded - code) + kind
    table[0, 0] = SINGLE  # The zero that ends each text is a token.
    table[0, 0xD800:0xE000] = IGNORED
    return table


@cache
def _accents() -> frozenset[str]:
    """The marks that can be part of a composed letter."""
    parts = (unicodedata.normalize("NFD", chr(code))[1:] for code in range(0xC0, 0x3100))
    marks = {mark for part in parts for mark in part if unicodedata.combining(mark)}
    return frozenset(marks | set(map(chr, range(0x300, 0x370))))


@cache
def word_table(cased: bool = False, spaces: bool = False) -> np.ndarray:
    """Folds width, accents and case. Spaces fold to zero unless `spaces` keeps them."""
    accents = _accents()

    def rule(char: str) -> list[tuple[int, int]]:
        category = unicodedata.category(char)
        if category == "Cn":
            return [(ord(char), SINGLE)]
        plain = unicodedata.normalize("NFKD", char).translate(_TYPOGRAPHY)
        plain = "".join(c for c in (plain if cased else plain.casefold()) if c not in accents)
        if plain.isspace():
            return [((10 if char == "\n" else 32) if spaces else 0, SPACE)]
        if not plain or category in ("Cc", "Cf") or char == "\ufffd":
            return []
        if category == "Mn" and within(ord(char), _SELECTORS):
            return []
        if len(plain) > 1:
            plain = char if cased else char.lower()[0]
        in_word = unicodedata.category(plain)[0] in "LMN" and not within(ord(plain), _UNSPACED)
        return [(ord(plain), WORD if in_word else SINGLE)]

    table = np.full((1, CODE_POINTS), SINGLE, np.int32)
    table[0, _HANGUL[0] : _HANGUL[1] + 1] = WORD
    return _fill(table, _irregular(), rule)


@cache
def bert_table(lowercase: bool) -> np.ndarray:
    """The normalising and splitting that BERT was trained with."""

    def kind(char: str) -> int:
        punctuation = char in string.punctuation or unicodedata.category(char)[0] == "P"
        han = char >= "\u3400" and within(ord(char), (*_BERT_HAN, (0x2F800, 0x2FA1F)))
        return SINGLE if punctuation or han else WORD

    def rule(char: str) -> list[tuple[int, int]]:
        category = unicodedata.category(char)
        if char in "\t\n\r" or category[0] == "Z":
            return [(0, SPACE)]
        if category in ("Cc", "Cf", "Co") or char == "\ufffd":
            return []
        if lowercase:
            parts = unicodedata.normalize("NFD", char)
            char = "".join(c for c in parts if unicodedata.category(c) != "Mn").lower()
        return [(ord(c), kind(c)) for c in char]

    table = np.full((3 if lowercase else 1, CODE_POINTS), IGNORED, np.int32)
    table[0, :0xF0000] = WORD
    table[0, 0xE000:0xF900] = IGNORED
    for low, high in _BERT_HAN:
        table[0, low : high + 1] = SINGLE
    return _fill(table, chain(_irregular(), range(_HANGUL[0], _HANGUL[1] + 1)), rule)
