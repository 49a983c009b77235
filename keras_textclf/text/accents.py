"""Composing letters with the marks that follow them, and stripping accents off again.

Unicode promises never to change a decomposition, so a model need not store these.
"""

import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import chain

import numpy as np

from keras_textclf.text.arrays import Array, ArrayOps
from keras_textclf.text.hashing import KeyIndex

#: The accents of Latin, Greek and Cyrillic. Those that compose with nothing are left out of a text.
FIRST_ACCENT, LAST_ACCENT = 0x300, 0x36F
#: The code points between which the accented letters of these scripts, and of Arabic, lie.
FIRST_ACCENTED, _ACCENTED_END = 0xC0, 0x2000
#: Where composed characters lie: letters, negated signs such as "≠", and kana.
_COMPOSED = ((FIRST_ACCENTED, _ACCENTED_END), (0x2190, 0x2300), (0x3040, 0x3100))
_ARABIC_MARKS = "\u0653\u0654\u0655"
_IOTA_SUBSCRIPT = "\u0345"
#: No letter is composed of more marks than this.
_MOST_MARKS = 3
# A Hangul syllable is an initial consonant, a vowel and perhaps a final consonant.
_SYLLABLES, _INITIALS, _VOWELS, _FINALS = 0xAC00, 0x1100, 0x1161, 0x11A7
_INITIAL_COUNT, _VOWEL_COUNT, _FINAL_COUNT = 19, 21, 28
_PAIR = 1 << 21


def is_accent(char: str) -> bool:
    return FIRST_ACCENT <= ord(char) <= LAST_ACCENT


@cache
def _compositions() -> dict[tuple[str, str], str]:
    """From a letter and a mark to the one character that they make, Hangul aside."""
    letters: dict[str, str] = {}
    for code in chain(*(range(*block) for block in _COMPOSED)):
        parts = unicodedata.normalize("NFD", chr(code))
        if len(parts) > 1 and unicodedata.category(parts[0])[0] in "LMS":
            letters.setdefault(parts, chr(code))
    pairs = {}
    for parts, letter in letters.items():
        # Marks above and below a letter may come in either order.
        for place in range(1, len(parts)):
            rest, mark = parts[:place] + parts[place + 1 :], parts[place]
            base = letters.get(rest, rest)
            same = unicodedata.normalize("NFD", base + mark) == parts
            if same and len(base) == 1 and not is_accent(base):
                pairs[base, mark] = letter
    return pairs


@cache
def composing_marks() -> frozenset[str]:
    """The characters that can become part of the letter before them."""
    vowels = range(_VOWELS, _VOWELS + _VOWEL_COUNT)
    finals = range(_FINALS + 1, _FINALS + _FINAL_COUNT)
    return frozenset([*(mark for _, mark in _compositions()), *map(chr, [*vowels, *finals])])


@cache
def _composition_index() -> tuple[KeyIndex, np.ndarray]:
    keys = [ord(base) * _PAIR + ord(mark) for base, mark in _compositions()]
    letters = [ord(letter) for letter in _compositions().values()]
    return KeyIndex(np.array([-1, *keys], np.int64)), np.array([0, *letters], np.int32)


def compose(xp: ArrayOps, arrays: Sequence[Array]) -> Sequence[Array]:
    """Merge marks into the letters before them.

    The first of `arrays` is the characters, and the others lose the same entries.
    """
    for _ in range(_MOST_MARKS):
        composed = _compose_pairs(xp, arrays[0], xp.following(arrays[0]))
        chars = xp.where(composed > 0, composed, arrays[0])
        arrays = xp.compress(xp.shift(composed) == 0, chars, *arrays[1:])
    return arrays


def _compose_pairs(xp: ArrayOps, bases: Array, marks: Array) -> Array:
    """The letter that each base makes with its mark, or zero if they make none."""
    index, letters = _composition_index()
    composed = xp.take(letters, index.find(xp, xp.long(bases) * _PAIR + xp.long(marks), 0))

    initial, vowel = bases - _INITIALS, marks - _VOWELS
    opens = _below(initial, _INITIAL_COUNT) & _below(vowel, _VOWEL_COUNT)
    open_syllable = _SYLLABLES + (initial * _VOWEL_COUNT + vowel) * _FINAL_COUNT
    syllable, final = bases - _SYLLABLES, marks - _FINALS
    is_open = _below(syllable, _INITIAL_COUNT * _VOWEL_COUNT * _FINAL_COUNT)
    is_open = is_open & (xp.mod(syllable, _FINAL_COUNT) == 0)
    closes = is_open & _below(final - 1, _FINAL_COUNT - 1)
    return xp.where(opens, open_syllable, xp.where(closes, bases + final, composed))


def _below(values: Array, count: int) -> Array:
    return (values >= 0) & (values < count)


@cache
def _distances_to_bare() -> np.ndarray:
    distances = np.zeros(_ACCENTED_END + 1, np.int32)
    for code in range(FIRST_ACCENTED, _ACCENTED_END):
        parts = unicodedata.normalize("NFD", chr(code))
        base, marks = parts[0], parts[1:]
        accents = [mark for mark in marks if is_accent(mark) or mark in _ARABIC_MARKS]
        if accents and base.isalpha() and _IOTA_SUBSCRIPT not in accents:
            distances[code] = ord(base) - code
    return distances


def may_be_accented(chars: Array) -> Array:
    """A quick test that every accented letter passes."""
    return (chars >= FIRST_ACCENTED) & (chars < _ACCENTED_END)


def strip_accents(xp: ArrayOps, chars: Array) -> Array:
    """Each letter without its accents. Kana and Hangul stay as they are."""
    return chars + xp.look_up(_distances_to_bare(), xp.minimum(chars, _ACCENTED_END))
