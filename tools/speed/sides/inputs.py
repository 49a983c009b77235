"""The neural peers' tokenizers, and their batches of like length."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from keras_textclf.text.characters import ALPHABET
from keras_textclf.text.words import UNSPELLED
from tools.speed.data import is_chinese, spaced
from tools.speed.settings import MOST_CHARACTERS, MOST_TOKENS

Ids = list[Sequence[int]]
#: Training sorts this many batches by length at a time, as ours does.
_POOL = 64


class Tokenizer(NamedTuple):
    """Id 0 is padding, and 1 is unknown."""

    encode: Callable[[list[str]], Ids]
    size: int
    words: Sequence[str] = ()


def words(training_texts: list[str]) -> Tokenizer:
    chinese = is_chinese(training_texts)

    def split(texts: list[str]) -> Iterator[list[str]]:
        return (line.split()[:MOST_TOKENS] for line in spaced(texts, chinese))

    def encode(texts: list[str]) -> Ids:
        return [list(map(vocabulary.get, tokens, repeat(1))) for tokens in split(texts)]

    counts = Counter(chain.from_iterable(split(training_texts)))
    vocabulary = {word: number for number, (word, _) in enumerate(counts.most_common(), 2)}
    return Tokenizer(encode, len(vocabulary) + 2, [UNSPELLED, UNSPELLED, *vocabulary])


def characters(training_texts: list[str]) -> Tokenizer:
    """In the paper's alphabet or, for Chinese, the texts' own."""
    chinese = is_chinese(training_texts)
    alphabet = sorted(set("".join(training_texts).lower())) if chinese else ALPHABET
    table = np.ones(0x110000, np.int32)
    table[[ord(char) for char in alphabet]] = np.arange(len(alphabet)) + 2

    def encode(texts: list[str]) -> Ids:
        codes = (text[:MOST_CHARACTERS].lower().encode("utf-32-le") for text in texts)
        return [table[np.frombuffer(code, np.uint32)] for code in codes]

    return Tokenizer(encode, len(alphabet) + 2)


def pieces(preset: str) -> Tokenizer:
    from tokenizers import Tokenizer as Pretrained

    tokenizer = Pretrained.from_pretrained(preset.removeprefix("hf://"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MOST_TOKENS)

    def encode(texts: list[str]) -> Ids:
        return [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]

    return Tokenizer(encode, tokenizer.get_vocab_size())


def pad(ids: Ids, rows: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The ids of `rows` and their lengths. An empty text is one step of padding."""
    chosen = [ids[row] for row in rows]
    lengths = [len(row) or 1 for row in chosen]
    padded = np.zeros((len(chosen), max(lengths)), np.int64)
    for line, row in zip(padded, chosen, strict=True):
        line[: len(row)] = row
    return padded, np.array(lengths)


def buckets(ids: Ids, size: int, random: np.random.Generator) -> list[np.ndarray]:
    """One shuffled epoch of training batches."""
    lengths, order, batches = np.array([len(row) for row in ids]), random.permutation(len(ids)), []
    for pool in np.split(order, range(_POOL * size, len(ids), _POOL * size)):
        batches += np.split(pool[lengths[pool].argsort()], range(size, len(pool), size))
    random.shuffle(batches)
    return batches


def by_length(ids: Ids, tokens: int) -> Iterator[Sequence[int]]:
    """Batches to predict, of at most `tokens` tokens and with no row under 3/4 of the longest."""
    if len(ids) == 1:
        yield [0]
        return
    lengths = np.array([len(row) or 1 for row in ids])
    order = np.argsort(-lengths)
    while len(order):
        longest = lengths[order[0]]
        alike = np.count_nonzero(lengths[order[: max(tokens // longest, 1)]] >= 0.75 * longest)
        yield order[:alike]
        order = order[alike:]
