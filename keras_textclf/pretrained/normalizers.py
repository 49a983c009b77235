"""The normalizers of a `tokenizer.json`, as functions of one character."""

import base64
import functools
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from keras_textclf.errors import InputError
from keras_textclf.text.normalizing import Normalizer

Part = dict[str, Any]


def steps_of(part: Part | None) -> Iterator[Part]:
    """The steps of a normalizer or a pre-tokenizer, which may be a sequence of them."""
    if part and part["type"] == "Sequence":
        for step in part.get("normalizers") or part.get("pretokenizers") or ():
            yield from steps_of(step)
    elif part:
        yield part


def read_normalizer(steps: list[Part]) -> Normalizer:
    functions = [_function(step) for step in steps]

    def replace(text: str) -> str:
        for function in functions:
            text = "".join(map(function, text))
        return text

    return Normalizer(replace, composes=any(step["type"] != "Lowercase" for step in steps))


def _function(step: Part) -> Callable[[str], str]:
    if step["type"] in ("NFC", "NFKC"):
        return functools.partial(unicodedata.normalize, step["type"])
    if step["type"] == "Lowercase":
        return str.lower
    if step["type"] == "Precompiled":
        return _sentencepiece_map(base64.b64decode(step["precompiled_charsmap"]))
    raise InputError(f"its tokenizer has a {step['type']} normalizer, which is not supported")


def _sentencepiece_map(data: bytes) -> Callable[[str], str]:
    """SentencePiece stores a trie's size, the trie as a Darts double array over UTF-8, and then the
    replacements that its leaves point to, each ended by a zero."""
    size = int.from_bytes(data[:4], "little")
    units, replacements = np.frombuffer(data, "<u4", size // 4, 4).tolist(), data[4 + size :]

    def children(node: int) -> int:
        return node ^ (units[node] >> 10 << (8 if units[node] & 0x200 else 0))

    def replace(char: str) -> str:
        node = 0
        for byte in char.encode():
            node = children(node) ^ byte
            if units[node] & 0x800000FF != byte:
                return char
        if not units[node] & 0x100:
            return char
        start = units[children(node)] & 0x7FFFFFFF
        return replacements[start : replacements.index(0, start)].decode()

    return replace
