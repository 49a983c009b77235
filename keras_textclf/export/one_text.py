"""From one text's bytes to the model's inputs, with a short way for plain text.

LiteRT plans every op again whenever the length of the text changes, so a small model's time goes
by its number of ops. A text is *plain* if it is ASCII, is too short to be cut, starts with a token
and has no sign of an identifier. Its ids take a third of the tokenizer's ops.
"""

from typing import TypeGuard

import numpy as np
import tensorflow as tf

from keras_textclf.backend import Tensor
from keras_textclf.core.network import Network
from keras_textclf.export.decoding import ByteLimit, codes_of_one_text
from keras_textclf.export.graph_ops import LiteOps
from keras_textclf.export.serving import Features, featurize
from keras_textclf.text.arrays import NUMPY
from keras_textclf.text.featurizer import Featurizer
from keras_textclf.text.hashing import weigh
from keras_textclf.text.identifiers import LEAST_DIGITS, STOPS, signs_of_identifiers
from keras_textclf.text.ngrams import NgramFeaturizer
from keras_textclf.text.scanning import Tokens, fold, starts_token
from keras_textclf.text.unicode import DIGIT, IGNORED, SINGLE, SPACE
from keras_textclf.text.words import WordFeaturizer

_MOST_BYTES = 8192
#: It stands before and after a text's bytes.
_EDGE = 256


def featurize_one(model: Network, data: Tensor) -> Features:
    """For uint8 [n]."""

    def any_text() -> Features:
        return featurize(model, codes_of_one_text(data, ByteLimit.of(model)), batch=1)

    featurizers = {name: f for name, f in model.featurizers.items() if _steps_are_tokens(f)}
    foldings = {f.folding[:, :128].tobytes(): f.folding for f in featurizers.values()}
    if len(featurizers) < len(model.featurizers) or len(foldings) > 1:
        return any_text()
    limit = min(_MOST_BYTES, *(f.max_length for f in featurizers.values()))
    text, xp, uncut = PlainText(data, foldings.popitem()[1], limit), LiteOps(), tf.constant([False])

    def plain_text() -> Features:
        tokens = text.tokens(xp)
        return Features({n: f.token_ids(xp, tokens)[None] for n, f in featurizers.items()}, uncut)

    def blank() -> Features:
        shapes = {name: [1, 1, *f.shape[1:]] for name, f in featurizers.items()}
        return Features({name: tf.zeros(shape, tf.int32) for name, shape in shapes.items()}, uncut)

    found = tf.cond(text.is_odd, lambda: xp.unplanned(text.is_odd, any_text, blank), plain_text)
    for name, featurizer in featurizers.items():  # The converter loses the ranks in the branches.
        found.inputs[name] = tf.reshape(found.inputs[name], [1, -1, *featurizer.shape[1:]])
    return found


def _steps_are_tokens(featurizer: Featurizer) -> TypeGuard[WordFeaturizer | NgramFeaturizer]:
    if isinstance(featurizer, WordFeaturizer):
        return not featurizer.join_chinese
    return isinstance(featurizer, NgramFeaturizer)


class PlainText:
    """What becomes of a byte depends on its class and on those of its two neighbours. So the
    tokenizer's rules are run here on every triple of classes, and the graph looks the answer up."""

    def __init__(self, data: Tensor, folding: np.ndarray, limit: int) -> None:
        self._chars, kinds = _folded_bytes(folding)
        traits = [kinds, np.isin(self._chars, list(STOPS.encode())), self._chars == 0]
        traits.append(np.arange(_EDGE + 1) == 0)
        _, examples, classes = np.unique(traits, axis=1, return_index=True, return_inverse=True)
        count = len(examples)
        triples = examples[np.indices([count] * 3).reshape(3, -1).T]
        self._starts = starts_token(NUMPY, kinds[triples].ravel())[1::3]
        # One sum tells of too many bytes, of too many digits, and of any odd byte.
        costs = np.where(kinds[triples[:, 1]] == DIGIT, limit // LEAST_DIGITS + 1, 1)
        costs[_is_odd(triples, self._chars, kinds)] = limit + 2

        data = tf.cast(data[: limit + 1], tf.int32)
        self._bytes = tf.concat([[_EDGE], data, [_EDGE, _EDGE]], axis=0)
        found = tf.gather(classes.ravel().astype(np.int32), self._bytes)
        self._triples = (found[:-2] * count + found[1:-1]) * count + found[2:]
        #: Whether the text is not plain.
        self.is_odd = tf.reduce_sum(tf.gather(costs.astype(np.int32), self._triples)) > limit + 1

    def tokens(self, xp: LiteOps) -> Tokens:
        """What `scan` gives for a plain text, without the zero that ends it."""
        is_start = tf.gather(self._starts, self._triples)
        bounds = xp.nonzero(is_start)
        chars = tf.gather(self._chars, self._bytes[1:-1])
        offsets = tf.range(xp.size(chars)) - tf.gather(bounds, tf.cumsum(xp.index(is_start)) - 1)
        totals = tf.cumsum(weigh(xp, chars, offsets), exclusive=True)
        bounding_totals = tf.gather(totals, bounds)
        hashes = bounding_totals[1:] - bounding_totals[:-1]
        return Tokens(
            chars=chars,
            bare_chars=chars,
            kinds=None,
            totals=totals,
            starts=bounds[:-1],
            ends=bounds[1:],
            hashes=hashes,
            bare_hashes=hashes,
            is_identifier=False,
            is_end=False,
        )


def _folded_bytes(folding: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The character and the kind of each byte, and of the edge, which ends the text."""
    chars, kinds = np.zeros(_EDGE + 1, np.int64), np.full(_EDGE + 1, IGNORED)
    folded, folded_kinds, kept = fold(NUMPY, folding, np.arange(128), np.arange(128))
    chars[kept], kinds[kept] = folded, folded_kinds
    kinds[_EDGE], kinds[0] = kinds[0], SPACE  # The zeros that pad a text are as good as spaces.
    return chars, kinds


def _is_odd(triples: np.ndarray, chars: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """For bytes [n, 3], whether a text is not plain if it has the middle one between the others."""
    before, byte, after = triples.T
    is_sign = signs_of_identifiers(NUMPY, chars[triples].ravel(), kinds[triples].ravel())[1::3]
    is_lone_number = (kinds[byte] == DIGIT) & np.isin(kinds[triples], [DIGIT, SPACE, SINGLE]).all(1)
    is_sign &= ~is_lone_number
    leads_with_no_token = (before == _EDGE) & (chars[byte] == 0)
    is_inner_zero = (byte == 0) & ~np.isin(after, [0, _EDGE])
    return is_sign | (kinds[byte] == IGNORED) | leads_with_no_token | is_inner_zero
