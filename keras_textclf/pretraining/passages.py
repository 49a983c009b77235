"""Unlabelled texts as short passages, read once and kept in a temporary file."""

import hashlib
import re
import zlib
from array import array
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise, takewhile
from typing import Any

import numpy as np

from keras_textclf.data.examples import as_texts
from keras_textclf.data.readers.frames import is_frame
from keras_textclf.data.store import RowStore
from keras_textclf.errors import InputError
from keras_textclf.text.ragged import Ragged

#: In UTF-8, about 50 English words or 80 Chinese characters.
PASSAGE_BYTES = 240
LEAST_PASSAGES = 20
#: Where a passage ends, in order of preference: with the text, a sentence, a word, a character.
_ENDS = (r"\Z", r"(?:[.!?]\s|。|！|？|\n)", r"\s", r"(?![\x80-\xbf])")
_PASSAGE = re.compile("|".join(f".{{1,{PASSAGE_BYTES}}}{end}" for end in _ENDS).encode(), re.DOTALL)
_IN_MEMORY, _TEXTS_AT_ONCE = 32 << 20, 256
_HELD_OUT_SHARE, _HELD_OUT_BYTES = 0.05, 24_000


def cut(text: str) -> list[bytes]:
    passages = (found.strip() for found in _PASSAGE.findall(text.encode(errors="ignore")))
    return [passage for passage in passages if passage]


def _checked(texts: Any) -> Iterator[str]:
    if isinstance(texts, str | bytes) or not (isinstance(texts, Iterable) or is_frame(texts)):
        raise InputError(
            f"texts must be a list or an iterator of strings, not {type(texts).__name__}. "
            "For a file of lines, pass it opened."
        )
    rest, row = iter(as_texts(texts) if is_frame(texts) else getattr(texts, "texts", texts)), 0
    while block := list(islice(rest, _TEXTS_AT_ONCE)):
        yield from as_texts(block, first_row=row)
        row += len(block)


class Passages:
    """The distinct passages in the first `limit` bytes of `texts`, a few of them held out."""

    def __init__(self, texts: Any, limit: float) -> None:
        self._store, self.is_whole = RowStore(_IN_MEMORY), True
        checksums, self._text_ends, size = array("I"), array("I", [0]), 0
        pending: list[bytes] = []
        for text in _checked(texts):
            if size >= limit:
                self.is_whole = False
                break
            passages = cut(text)
            checksums.extend(map(zlib.crc32, passages))
            self._text_ends.append(len(checksums))
            size += sum(map(len, passages))
            pending += passages
            if len(pending) >= _TEXTS_AT_ONCE:
                self._append(pending)
                pending = []
        self._append(pending)
        self._store.close()

        # Sorted by checksum, they are in an order that owes nothing to that of the texts.
        distinct, rows = np.unique(checksums, return_index=True)
        if len(rows) < LEAST_PASSAGES:
            raise InputError(
                f"The texts make {len(rows)} different passages, and at least {LEAST_PASSAGES} "
                "are needed. A useful language model takes a few megabytes of text."
            )
        #: Equal for the same passages in the same order.
        self.fingerprint = hashlib.sha256(distinct.tobytes() + rows.tobytes()).hexdigest()
        totals = np.cumsum(self._store.lengths[rows])
        self.bytes = int(totals[-1])
        held = np.searchsorted(totals, min(_HELD_OUT_SHARE * self.bytes, _HELD_OUT_BYTES)) + 1
        self.held_out, self.training = rows[:held], rows[held:]

    def _append(self, passages: list[bytes]) -> None:
        values = np.frombuffer(b"\0".join([*passages, b""]), np.uint8)
        self._store.append(Ragged(values, None, np.array([len(passage) for passage in passages])))

    def first_texts(self, limit: float) -> list[str]:
        """The texts in the first `limit` bytes, each joined up again."""
        count = int(np.searchsorted(np.cumsum(self._store.lengths), limit)) + 1
        passages = self.take(np.arange(min(count, self._text_ends[-1])))
        spans = takewhile(lambda span: span[0] < count, pairwise(self._text_ends))
        return [" ".join(passages[start:end]) for start, end in spans]

    def take(self, rows: np.ndarray) -> list[str]:
        values, starts, lengths = self._store.take(rows)
        spans = zip(starts.tolist(), lengths.tolist(), strict=True)
        return [values[start : start + length].tobytes().decode() for start, length in spans]
