"""Word vectors: read from a file, taken from a gensim object, or trained with word2vec."""

import lzma
import os
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import chain, islice, takewhile
from pathlib import Path
from statistics import mode
from typing import IO, Any

import numpy as np
from xopen import xopen

from keras_textclf.errors import InputError

_REFUSED = {
    b"\x80": (
        "it is a pickle, as gensim's own files are, and loading one can run code. If you trust "
        "it, load it with gensim and pass the object, or use save_word2vec_format"
    ),
    b"\xba\x16\x4f\x2f": "it is a fastText model; use the .vec file that goes with it",
    b"PK\x03\x04": "it is a zip archive; extract the vector file first",
}
_TAR_MARK = slice(257, 262)
_HEADER = re.compile(rb"(\d+)[ \t](\d+)\s*\n")
_NUMBER = re.compile(rb"[-+]?\.?\d[-+.\deE]*")
_BROKEN = re.compile("[\udc80-\udcff]")  # Bytes that are not UTF-8, as decoding keeps them.
_LONGEST_LINE = 1 << 18


@dataclass(frozen=True, eq=False)
class WordVectors:
    """Distinct words in their source's order, and a float32 row for each."""

    words: list[str]
    matrix: np.ndarray


def load_vectors(source: Any, *, limit: int | None = None) -> WordVectors:
    """Load the first `limit` vectors of a local file or of a gensim object in memory.

    A file is word2vec text or binary, GloVe or fastText `.vec`, told apart by content, and may
    be compressed (`.gz`, `.bz2`, `.xz`). An object is a `KeyedVectors`, `Word2Vec` or `FastText`.
    """
    if limit is not None and limit < 1:
        raise InputError(f"limit must be at least 1, not {limit}")
    if isinstance(source, WordVectors):
        return WordVectors(source.words[:limit], source.matrix[:limit])
    if not isinstance(source, str | os.PathLike):
        return _from_gensim(source, limit)
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"{source}: no such file. Word vectors are read from a local file")
    try:
        return _read_file(path, limit)
    except (ValueError, EOFError, OSError, MemoryError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{source}: cannot be read as word vectors: {error}") from error


def train_word2vec(sentences: Iterable[Sequence[str]], dim: int, seed: int) -> WordVectors:
    """Train skip-gram vectors on token lists that can be iterated more than once."""
    try:
        from gensim.models import Word2Vec
    except ModuleNotFoundError as error:
        raise InputError(
            "Training word2vec takes gensim, which has no build for Python 3.14. Use Python 3.13, "
            "or leave embeddings out: the default vectors also learn from the unlabelled texts."
        ) from error

    if isinstance(sentences, Iterator):
        raise InputError("word2vec reads its texts several times: pass a list, not an iterator")
    tokens = sum(map(len, sentences))
    # One worker, because several update the vectors in an order that differs between runs.
    model = Word2Vec(
        vector_size=dim, sg=1, min_count=1 if tokens < 100_000 else 2, seed=seed, workers=1
    )
    model.build_vocab(sentences)
    if not len(model.wv):
        raise InputError("the texts have no words to train word2vec on")
    # gensim's five epochs suit millions of words; a small corpus needs more passes.
    epochs = min(max(3_000_000 // tokens, 5), 40)
    model.train(sentences, total_examples=model.corpus_count, epochs=epochs)
    return _from_gensim(model)


def _from_gensim(model: Any, limit: int | None = None) -> WordVectors:
    keyed = getattr(model, "wv", model)
    if not hasattr(keyed, "index_to_key"):
        raise InputError(
            "word vectors must be a file or a gensim KeyedVectors, Word2Vec or FastText, "
            f"not {type(model).__name__}"
        )
    # gensim leaves unfilled slots at the end, as after a repeated word in a file.
    words = [str(word) for word in keyed.index_to_key[:limit] if word is not None]
    return _checked(words, keyed.vectors[: len(words)])


def _checked(words: list[str], matrix: np.ndarray) -> WordVectors:
    if not words or not matrix.size:
        raise InputError("there are no vectors")
    matrix = np.asarray(matrix, "float32")
    finite = np.isfinite(matrix.sum(axis=1))
    if not finite.all():
        raise InputError(f"the vector of {words[finite.argmin()]!r} is not finite")
    return WordVectors(words, matrix)


def _read_file(path: Path, limit: int | None) -> WordVectors:
    with xopen(path, "rb", threads=0) as file:
        start = file.read(_LONGEST_LINE).removeprefix(BOM_UTF8)
        if start[_TAR_MARK] == b"ustar":
            raise ValueError("it is a tar archive; extract the vector file first, with tar -xf")
        for signature, reason in _REFUSED.items():
            if start.startswith(signature):
                raise ValueError(reason)
        start += file.readline(_LONGEST_LINE)
        lines = chain(BytesIO(start), file)
        header = _HEADER.match(start)
        if not header:
            if not (dim := _usual_width(start)):
                raise ValueError("expected word2vec text or binary, GloVe or fastText .vec")
            return _read_text(lines, dim, limit)
        count, dim = int(header[1]), int(header[2])
        count = min(count, limit or count)
        if _is_text(start[header.end() :], dim):
            return _read_text(islice(lines, 1, None), dim, count, exact=True)
        return _read_binary(start[header.end() :], file, dim, count)


def _read_binary(data: bytes, file: IO[bytes], dim: int, count: int) -> WordVectors:
    """Read rows of a word, a space and `dim` float32s, from `data` and then from `file`."""
    row, at = re.compile(rb"\n*+([^ ]*+) (.{%d})" % (4 * dim), re.DOTALL), 0
    rows: dict[str, bytes] = {}
    for _ in range(count):
        if not (found := row.match(data, at)):
            data = data[at:] + file.read(_LONGEST_LINE)
            if not (found := row.match(data)):
                raise ValueError("unexpected end of input, before the last row")
        rows.setdefault(found[1].decode(errors="surrogateescape"), found[2])
        at = found.end()
    matrix = np.frombuffer(bytearray().join(rows.values()), "<f4").reshape(len(rows), dim)
    return _decoded(_checked(list(rows), matrix))


def _usual_width(sample: bytes) -> int:
    """How many numbers most of the first rows end in. A phrase such as "iphone 6" adds one."""
    rows = [row.split()[1:] for row in sample.split(b"\n", 20)[:20] if row.strip()]
    return mode([len([*takewhile(_NUMBER.fullmatch, reversed(row))]) for row in rows] or [0])


def _is_text(sample: bytes, dim: int) -> bool:
    """Whether what follows a header is text: whole rows of numbers, or nothing but UTF-8."""
    if _usual_width(sample) == dim:
        return True
    return not re.search("[\0\ufffd]", sample.decode(errors="replace")[:-1])


def _read_text(
    lines: Iterable[bytes], dim: int, limit: int | None, *, exact: bool = False
) -> WordVectors:
    """Read rows of a word and `dim` numbers in one pass, keeping the first of a repeated word.

    NumPy parses the numbers: gensim's text reader converts them one at a time, and fails on
    the GloVe words that contain a space.
    """
    words: dict[str, None] = {}

    def numbers() -> Iterator[bytes]:
        row = 0
        for row, line in enumerate(islice(filter(bytes.strip, lines), limit), 1):
            line = line.rstrip().replace(b"\t", b" ")
            word, _, values = line.partition(b" ")
            if values.count(b" ") != dim - 1:
                word, *cells = line.rsplit(b" ", dim)
                if len(cells) != dim or _ends_in_a_value(word, cells):
                    raise ValueError(f"row {row} is not a word and {dim} numbers")
                values = b" ".join(cells)
            if (text := word.decode(errors="surrogateescape")) not in words:
                words[text] = None
                yield values
        if not row:
            raise ValueError("there are no vectors")
        if exact and row != limit:
            raise ValueError(f"it ends after {row} rows, fewer than its header states")

    matrix = np.loadtxt(numbers(), "float32", comments=None, ndmin=2)
    return _decoded(_checked(list(words), matrix))


def _ends_in_a_value(phrase: bytes, values: list[bytes]) -> bool:
    """Whether a row is too long. The number in "web 2.0" has fewer decimals than the values."""
    last = phrase.rpartition(b" ")[2]
    decimals = [len(number.partition(b".")[2]) for number in (last, *values)]
    return bool(_NUMBER.fullmatch(last)) and decimals[0] >= max(decimals[1:])


def _decoded(vectors: WordVectors) -> WordVectors:
    """Refuse words in another encoding. A few that word2vec cut inside a character are no harm."""
    foreign = [word for word in vectors.words if not word.isascii()]
    broken = sum(bool(_BROKEN.search(word)) for word in foreign)
    if not broken:
        return vectors
    if broken > max(1, len(foreign) / 4):
        raise ValueError(
            "its words are not UTF-8. Convert a text file, as with iconv -f gb18030 -t utf-8. Load "
            "a binary one with gensim's load_word2vec_format(path, binary=True, encoding=...) and "
            "pass the object"
        )
    first_rows: dict[str, int] = {}
    for row, word in enumerate(vectors.words):
        first_rows.setdefault(_BROKEN.sub("\ufffd", word), row)
    return WordVectors(list(first_rows), vectors.matrix[list(first_rows.values())])
