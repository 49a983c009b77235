"""Foldings: from a code point to its folded form and its kind.

A folding is int32 [planes, code points]. Plane k holds the k-th character that a code point
becomes, as `KINDS * (folded - code point) + kind`. A model stores its folding, so another
Python's Unicode version changes nothing.
"""

import re
import string
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain

import numpy as np

from keras_textclf.text.accents import composing_marks, is_accent

# The kinds of character. SINGLE, PUNCTUATION and SYMBOL are tokens by themselves, and the kinds
# from WORD on run together into words. PUNCTUATION can stand inside an identifier, and a SYMBOL
# between two words makes one. A MARK is composed with the letter before it.
KINDS = 8
IGNORED, SPACE, SINGLE, PUNCTUATION, SYMBOL, WORD, DIGIT, MARK = range(KINDS)
CODE_POINTS = 0x110000

_Ranges = tuple[tuple[int, int], ...]
HAN: _Ranges = ((0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF))
#: The same, to stand between the brackets of a regular expression.
HAN_CLASS = "".join(f"{chr(low)}-{chr(high)}" for low, high in HAN)
_THAI_LAO, _MYANMAR, _KHMER = "\u0e00-\u0eff", "\u1000-\u109f", "\u1780-\u17ff"
_UNSPACED = re.compile(f"[{HAN_CLASS}{_THAI_LAO}{_MYANMAR}{_KHMER}\u3005-\u3007\u3040-\u31ff]")
_HANGUL = (0xAC00, 0xD7A3)
_SELECTORS = ((0xFE00, 0xFE0F), (0xE0100, 0xE01EF))
_BERT_HAN = (*HAN[:3], (0x20000, 0x2A6DF), (0x2A700, 0x2B81F), (0x2B920, 0x2CEAF))
#: Arabic's vowel marks and tatweel, and Hebrew's points. A word is the same without them.
_OPTIONAL_MARKS = (
    (0x591, 0x5BD),
    (0x5BF, 0x5BF),
    (0x5C1, 0x5C2),
    (0x5C7, 0x5C7),
    (0x610, 0x61A),
    (0x640, 0x640),
    (0x64B, 0x652),
    (0x656, 0x65F),
    (0x670, 0x670),
    (0x6D6, 0x6DC),
    (0x6DF, 0x6E4),
)
_SYMBOLS = "_#$%&*+=^~|:"
_TYPOGRAPHY = str.maketrans("‘’“”–—‐", "''\"\"---")


def within(code: int, ranges: _Ranges) -> bool:
    return any(low <= code <= high for low, high in ranges)


def _irregular() -> Iterator[int]:
    """The code points outside the big uniform blocks, which are filled wholesale."""
    blocks = (1, 0x3400), (0x4DC0, 0x4E00), (0xA000, 0xAC00), (0xD7A4, 0xD800), (0xF900, 0x20000)
    return chain(*(range(*block) for block in (*blocks, (0x2F800, 0x2FA20), (0xE0000, 0xE01F0))))


def _fill(folding: np.ndarray, codes: Iterator[int], rule: Callable[[str], list]) -> np.ndarray:
    for code in codes:
        folding[0, code] = IGNORED
        for plane, (folded, kind) in enumerate(rule(chr(code))):
            folding[plane, code] = KINDS * (folded - code) + kind
    folding[0, 0] = SINGLE  # The zero that ends each text is a token.
    folding[0, 0xD800:0xE000] = IGNORED
    return folding


def _is_ignored(char: str) -> bool:
    if unicodedata.category(char) == "Mn" or char == "\u0640":
        never_composes = is_accent(char) and char not in composing_marks()
        return never_composes or within(ord(char), (*_SELECTORS, *_OPTIONAL_MARKS))
    return unicodedata.category(char) in ("Cc", "Cf") or char == "\ufffd"


def _folded(char: str, cased: bool) -> str:
    """The one character that `char` is read as: a space for any white space, or none at all."""
    if char.isspace():
        return " "
    if unicodedata.category(char) == "Lo" and not unicodedata.decomposition(char):
        return char  # Half of all characters, with no case and no other form.
    plain = unicodedata.normalize("NFKD", char).translate(_TYPOGRAPHY)
    plain = "".join(part for part in plain if not _is_ignored(part))
    if plain.startswith(" "):  # An accent that stands by itself.
        return " "
    if not cased and plain not in composing_marks():
        lower = unicodedata.normalize("NFC", plain).casefold()
        # "İ" and "ẞ" fold to two characters, but their lower case begins with the right one.
        plain = lower if len(lower) == 1 else unicodedata.normalize("NFC", plain).lower()
    plain = unicodedata.normalize("NFC", plain)
    if len(plain) > 1:
        return char if cased else char.lower()[0]
    if plain.isdecimal() and not cased:
        return str(unicodedata.decimal(plain))
    return plain


def _kind(char: str, identifiers: bool) -> int:
    if char in composing_marks():
        return MARK
    if identifiers and (char in string.digits or char == "@"):  # Both make a word an identifier.
        return DIGIT
    if identifiers and char in string.punctuation:
        return SYMBOL if char in _SYMBOLS else PUNCTUATION
    in_word = unicodedata.category(char)[0] in "LMN" and not _UNSPACED.match(char)
    return WORD if in_word else SINGLE


@cache
def word_folding(cased: bool = False, spaces: bool = False) -> np.ndarray:
    """Folds width and case, and finds identifiers. Spaces fold to zero unless `spaces` keeps them.

    A `cased` folding is for a model that was pretrained on words as they are written: it keeps
    their case, and does not join identifiers.
    """

    def rule(char: str) -> list[tuple[int, int]]:
        if unicodedata.category(char) == "Cn":
            return [(ord(char), SINGLE)]
        plain = _folded(char, cased)
        if plain == " ":
            return [(ord(" ") if spaces else 0, SPACE)]
        return [(ord(plain), _kind(plain, identifiers=not cased))] if plain else []

    folding = np.full((1, CODE_POINTS), SINGLE, np.int32)
    folding[0, _HANGUL[0] : _HANGUL[1] + 1] = WORD
    return _fill(folding, _irregular(), rule)


@cache
def bert_folding(
    lowercase: bool, strip_accents: bool | None = None, split_han: bool = True
) -> np.ndarray:
    """The normalising and splitting that BERT was trained with. By default accents go with case."""
    strip_accents = lowercase if strip_accents is None else strip_accents

    def kind(char: str) -> int:
        punctuation = char in string.punctuation or unicodedata.category(char)[0] == "P"
        han = char >= "\u3400" and within(ord(char), (*_BERT_HAN, (0x2F800, 0x2FA1F)))
        return SINGLE if punctuation or (han and split_han) else WORD

    def rule(char: str) -> list[tuple[int, int]]:
        category = unicodedata.category(char)
        if char in "\t\n\r" or category[0] == "Z":
            return [(0, SPACE)]
        if category in ("Cc", "Cf", "Co") or char == "\ufffd":
            return []
        if strip_accents:
            parts = unicodedata.normalize("NFD", char)
            char = "".join(c for c in parts if unicodedata.category(c) != "Mn")
        return [(ord(c), kind(c)) for c in (char.lower() if lowercase else char)]

    # A Hangul syllable decomposes into three letters, and a dotted capital I lowers to two.
    planes = 3 if strip_accents else 2 if lowercase else 1
    folding = np.full((planes, CODE_POINTS), IGNORED, np.int32)
    folding[0, :0xF0000] = WORD
    folding[0, 0xE000:0xF900] = IGNORED
    for low, high in _BERT_HAN:
        folding[0, low : high + 1] = SINGLE if split_han else WORD
    return _fill(folding, chain(_irregular(), range(_HANGUL[0], _HANGUL[1] + 1)), rule)
