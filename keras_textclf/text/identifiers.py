"""Identifiers: numbers, addresses, and mixes of letters and digits."""

import numpy as np

from keras_textclf.text.scanning import Tokens


def is_number_or_identifier(tokens: Tokens) -> np.ndarray:
    """For each token: whether it holds a digit, or is part of an identifier or an address."""
    chars, starts = tokens.chars, tokens.starts
    is_ascii = (chars > 0) & (chars < 128)
    is_letter = (chars >= ord("a")) & (chars <= ord("z"))
    is_sign = ((chars >= ord("0")) & (chars <= ord("9"))) | (chars == ord("@"))
    is_sign[1:-1] |= (chars[1:-1] == ord(".")) & is_letter[:-2] & is_letter[2:]
    # Tokens with no space between them stand or fall together.
    first = ~is_ascii[starts] | ~is_ascii[starts - 1]
    groups = np.cumsum(first)
    owners = np.searchsorted(starts, np.flatnonzero(is_sign), side="right") - 1
    return np.isin(groups, groups[owners])
