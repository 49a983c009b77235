"""Identifiers: long numbers, addresses, and mixes of letters and digits.

Each is read as one token, however many words and marks it is written with. Otherwise its parts,
such as the `123` of a telephone number, would have features though the whole has none.
"""

from typing import TYPE_CHECKING

import numpy as np

from keras_textclf.text.arrays import NUMPY, Array, ArrayOps
from keras_textclf.text.unicode import DIGIT, SINGLE, SYMBOL, WORD

if TYPE_CHECKING:
    from keras_textclf.text.scanning import Tokens

#: A number with this many digits is an identifier.
LEAST_DIGITS = 4
#: More groups of digits in a row than this are a list of numbers, and not one number.
_MOST_GROUPS = 12
#: The punctuation that makes an identifier of the two words that it touches.
STOPS = ".!"
_SEPARATES_GROUPS = np.isin(np.arange(128), [ord(char) for char in "-./()"]).astype(np.int32)


def is_number_or_identifier(tokens: "Tokens") -> np.ndarray:
    """For each token: whether it holds a digit, or is an identifier or an address."""
    return tokens.is_identifier | (NUMPY.take(tokens.kinds, tokens.starts) == DIGIT)


def signs_of_identifiers(xp: ArrayOps, chars: Array, kinds: Array) -> Array:
    """Which characters hint at one: digits, symbols inside a field, and stops inside a word."""
    beside = xp.minimum(xp.shift(kinds), xp.following(kinds))
    is_stop = (chars == ord(STOPS[0])) | (chars == ord(STOPS[1]))
    return (kinds == DIGIT) | ((kinds == SYMBOL) & (beside > SINGLE)) | (is_stop & (beside >= WORD))


def join_identifiers(xp: ArrayOps, chars: Array, kinds: Array, starts: Array) -> list[Array]:
    """The tokens' starts once each identifier is one token, and which of them are identifiers.

    The first and the last token are each the zero that ends a text.
    """
    is_sign = signs_of_identifiers(xp, chars, kinds)

    def join() -> list[Array]:
        first, last, is_identifier = _find(xp, chars, kinds, starts, xp.nonzero(is_sign))
        count = xp.size(starts)
        last = xp.where(is_identifier, last, first)
        steps = xp.int32(xp.mark(first + 1, count)) - xp.int32(xp.mark(last + 1, count))
        opens = xp.mark(xp.where(is_identifier, first, 0), count)
        return list(xp.compress(xp.cumsum(steps) == 0, starts, opens))

    return xp.if_any(is_sign, join, lambda: [starts, starts < 0])


def _find(
    xp: ArrayOps, chars: Array, kinds: Array, starts: Array, signs: Array
) -> tuple[Array, Array, Array]:
    """Chains of linked words: each one's first and last token, and whether it is an identifier.

    `signs` are the places of the characters that hint at one. Only words near them are looked at.
    """
    size = xp.size(chars)
    digit_totals = xp.totals(xp.take(kinds, signs) == DIGIT)

    def count_signs(first: Array, last: Array) -> tuple[Array, Array]:
        """How many signs the tokens from `first` to `last` hold, and how many are digits."""
        before = xp.count_below(signs, xp.take(starts, first), size)
        through = xp.count_below(signs, xp.take(starts, last + 1), size)
        return through - before, xp.take(digit_totals, through) - xp.take(digit_totals, before)

    # A field is a run of words and ASCII punctuation with no space in it.
    token_kinds = xp.take(kinds, starts)
    preceding_kinds = xp.take(kinds, xp.maximum(starts - 1, 0))
    fields = xp.cumsum(xp.int32(xp.minimum(token_kinds, preceding_kinds) <= SINGLE))
    signed_fields = xp.take(fields, xp.count_below(starts, signs + 1, size) - 1)
    is_near = xp.take(xp.mark(signed_fields, xp.size(starts) + 1), fields)
    # Token 0 is no word, but TFLite cannot work with an empty array.
    words = xp.nonzero((is_near & (token_kinds >= WORD)) | (starts == 0))

    _, digits = count_signs(words, words)
    is_number = (digits > 0) & (xp.take(kinds, xp.take(starts, words) + digits) < WORD)
    word_fields = xp.take(fields, words)
    is_linked = word_fields == xp.shift(word_fields)
    is_linked = is_linked | _continues_number(xp, chars, starts, words, is_number)

    heads = xp.nonzero(~is_linked)
    stops = xp.concat([heads[1:], [xp.size(words)]], axis=0)
    first, last = xp.take(words, heads), xp.take(words, stops - 1)
    all_signs, digits = count_signs(first, last)
    letter_totals = xp.totals(~is_number)
    has_letters = xp.take(letter_totals, stops) > xp.take(letter_totals, heads)
    return first, last, (digits >= LEAST_DIGITS) | (has_letters & (all_signs > 0))


def _continues_number(
    xp: ArrayOps, chars: Array, starts: Array, words: Array, is_number: Array
) -> Array:
    """Which words are a further group of digits, as in `4111 1111` or `(555) 123`."""
    distance = words - xp.shift(words)
    between = xp.take(chars, xp.take(starts, xp.maximum(words - 1, 0)))
    is_separated = (distance == 2) & (xp.take(_SEPARATES_GROUPS, xp.minimum(between, 127)) > 0)
    continues = is_number & xp.shift(is_number) & ((distance == 1) | is_separated)
    heads = xp.nonzero(~continues)
    groups = xp.concat([heads[1:], [xp.size(words)]], axis=0) - heads
    return continues & (xp.take(groups, xp.cumsum(xp.int32(~continues)) - 1) <= _MOST_GROUPS)
