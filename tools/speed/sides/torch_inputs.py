"""The PyTorch peer's tokenizers and its batches of like length."""

from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
import torch

from keras_textclf.text.characters import ALPHABET
from tools.speed.data import POOL, Data

Ids = list[Sequence[int]]


class Tokenizer(NamedTuple):
    encode: Callable[[list[str]], Ids]
    size: int
    max_length: int


def words(data: Data) -> Tokenizer:
    vocabulary = data.vocabulary()

    def encode(texts: list[str]) -> Ids:
        return [list(map(vocabulary.get, data.tokens(text), repeat(1))) for text in texts]

    return Tokenizer(encode, len(vocabulary) + 2, data.shape.tokens)


def characters(data: Data) -> Tokenizer:
    """Backwards, in the paper's alphabet or, for Chinese, the texts' own."""
    alphabet = sorted(set("".join(data.train.texts).lower())) if data.shape.chinese else ALPHABET
    table, most = np.ones(0x110000, np.int64), data.shape.characters
    table[[ord(char) for char in alphabet]] = np.arange(len(alphabet)) + 2

    def encode(texts: list[str]) -> Ids:
        codes = (text[:most].lower()[:most].encode("utf-32-le") for text in texts)
        return [table[np.frombuffer(code, np.uint32)[::-1]] for code in codes]

    return Tokenizer(encode, len(alphabet) + 2, most)


def pieces(data: Data, preset: str) -> Tokenizer:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(preset.removeprefix("hf://")).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(data.shape.tokens)

    def encode(texts: list[str]) -> Ids:
        return [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]

    return Tokenizer(encode, tokenizer.get_vocab_size(), data.shape.tokens)


def pad(ids: Ids, rows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    """The ids of `rows` and their lengths. An empty text is one step of padding."""
    chosen = [ids[row] for row in rows]
    lengths = [len(row) or 1 for row in chosen]
    padded = np.zeros((len(chosen), max(lengths)), np.int64)
    for line, row in zip(padded, chosen, strict=True):
        line[: len(row)] = row
    return torch.from_numpy(padded), torch.tensor(lengths)


def buckets(ids: Ids, size: int, random: np.random.Generator) -> list[np.ndarray]:
    """One shuffled epoch of training batches."""
    lengths, order, batches = np.array([len(row) for row in ids]), random.permutation(len(ids)), []
    for pool in np.split(order, range(POOL * size, len(ids), POOL * size)):
        batches += np.split(pool[lengths[pool].argsort()], range(size, len(pool), size))
    random.shuffle(batches)
    return batches


def by_length(ids: Ids, tokens: int) -> Iterator[np.ndarray]:
    """Batches to predict, of at most `tokens` tokens and with no row under 3/4 of the longest."""
    lengths = np.array([len(row) or 1 for row in ids])
    order = np.argsort(-lengths)
    while len(order):
        longest = lengths[order[0]]
        alike = np.count_nonzero(lengths[order[: max(tokens // longest, 1)]] >= 0.75 * longest)
        yield order[:alike]
        order = order[alike:]
