"""The featurizer for the tokenizer that a Hugging Face checkpoint describes."""

import re
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from keras_textclf.errors import InputError
from keras_textclf.pretrained.normalizers import Part, read_normalizer, steps_of
from keras_textclf.pretrained.repository import Folder
from keras_textclf.text.bpe import BytePairFeaturizer, byte_letters
from keras_textclf.text.piece_lists import SpecialIds
from keras_textclf.text.pieces import PieceFeaturizer, padding_first
from keras_textclf.text.unigram import WORD_START, UnigramFeaturizer
from keras_textclf.text.wordpiece import WordPieceFeaturizer

#: For padding, unknown text, and the start and the end of a text: the setting that names its
#: token, and the usual names.
_SPECIAL_TOKENS = {
    "pad_token": ("[PAD]", "<pad>"),
    "unk_token": ("[UNK]", "<unk>"),
    "cls_token": ("[CLS]", "<s>"),
    "sep_token": ("[SEP]", "</s>"),
}
#: The classes that do nothing but what their files describe. Others, such as that of Japanese
#: BERT, split words with code of their own.
_GENERIC_CLASSES = ("PreTrainedTokenizerFast", "TokenizersBackend")
_FAMILY_CLASSES = re.compile(r"((Distil)?Bert|(XLM)?Roberta|Electra|GPT2|GPTNeoX)Tokenizer(Fast)?")
#: For an id that has no piece. No text gives it, since it has a space.
_NO_PIECE = "no piece"


class Tokenizer(NamedTuple):
    featurizer: PieceFeaturizer
    #: For each of the featurizer's ids, the checkpoint's.
    order: np.ndarray
    #: The pieces that can be whole words, as text, from the commonest on.
    words: list[str]


class _Vocabulary(NamedTuple):
    """In `padding_first` order."""

    pieces: list[str]
    order: np.ndarray
    special: SpecialIds
    #: The ids of the tokens that were added to the trained ones and are not special.
    added: dict[str, int]


def read_tokenizer(repository: Folder) -> Tokenizer:
    config = repository.json("tokenizer_config.json")
    kind = config.get("tokenizer_class")
    if kind and kind not in _GENERIC_CLASSES and not _FAMILY_CLASSES.fullmatch(kind):
        raise InputError(f"its tokenizer is {kind}, which is not supported")
    described = repository.json("tokenizer.json")
    if not described:
        return _from_older_files(repository, config)
    # Early files do not name their model's type.
    model, read = described["model"], None
    if "max_input_chars_per_word" in model:
        read = _wordpiece
    elif "merges" in model:
        read = _byte_pairs
    elif "unk_id" in model:
        read = _unigram
    if read is None or model.get("byte_fallback") or model.get("ignore_merges"):
        raise InputError("its tokenizer is not WordPiece, byte-level BPE or Unigram")
    # A family's class puts its config's settings in the place of those in the description.
    return read(
        described, {} if kind in _GENERIC_CLASSES else config, _vocabulary(described, config)
    )


def wordpiece_of(pieces: list[str], config: Part) -> Tokenizer:
    """From a list of word pieces, and settings as `tokenizer_config.json` names them."""
    cased = any(re.match("(##)?[A-Z]", piece) for piece in pieces)
    described = {
        "model": {"vocab": {piece: number for number, piece in enumerate(pieces)}},
        "normalizer": {"type": "BertNormalizer", "lowercase": not cased},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
    }
    return _wordpiece(described, config, _vocabulary(described, config))


def _from_older_files(repository: Folder, config: Part) -> Tokenizer:
    if path := repository.find("vocab.txt"):
        return wordpiece_of(_lines(path.read_text(encoding="utf-8")), config)
    if (ids := repository.json("vocab.json")) and (path := repository.find("merges.txt")):
        lines = _lines(path.read_text(encoding="utf-8"))
        merges = [line for line in lines if not line.startswith("#version")]
        described = {
            "model": {"vocab": ids, "merges": merges},
            "pre_tokenizer": {"type": "ByteLevel"},
        }
        return _byte_pairs(described, config, _vocabulary(described, config))
    raise repository.missing(
        "tokenizer.json, which transformers writes with "
        "AutoTokenizer.from_pretrained(NAME).save_pretrained(FOLDER)"
    )


def _lines(text: str) -> list[str]:
    """Not `splitlines`: the Chinese vocabulary has U+2028 as a word piece."""
    return text.removesuffix("\n").split("\n")


def _vocabulary(described: Part, config: Part) -> _Vocabulary:
    model, added = described["model"], described.get("added_tokens", [])
    ids = model["vocab"]
    if isinstance(ids, list):
        ids = {piece: number for number, (piece, _) in enumerate(ids)}
    names = {token["content"] for token in added} | set(ids)
    marks = [_special_token(setting, config, names) for setting in _SPECIAL_TOKENS]
    # Only BPE looks for added tokens. A checkpoint need not even have vectors for the others.
    by_id = {t["id"]: t["content"] for t in added if "merges" in model or t["content"] in marks}
    by_id |= {number: piece for piece, number in ids.items()}
    pieces = [by_id.get(number) or _NO_PIECE for number in range(max(by_id) + 1)]

    order = padding_first(len(pieces), pieces.index(marks[0]))
    pieces = [pieces[number] for number in order]
    new_ids = dict(zip(order.tolist(), range(len(order)), strict=True))
    unknown, opening, closing = map(pieces.index, marks[1:])
    others = [new_ids[t["id"]] for t in added if t["special"] and t["id"] in new_ids]
    plain = {t["content"]: new_ids.get(t["id"], unknown) for t in added if not t["special"]}
    return _Vocabulary(pieces, order, SpecialIds(unknown, opening, closing, others), plain)


def _special_token(setting: str, config: Part, names: set[str]) -> str:
    given = config.get(setting) or ""
    for name in [given["content"] if isinstance(given, dict) else given, *_SPECIAL_TOKENS[setting]]:
        if name and name in names:
            return name
    raise InputError(f"its vocabulary has no {setting}")


def _wordpiece(described: Part, config: Part, vocabulary: _Vocabulary) -> Tokenizer:
    (normalizer,) = _expect_steps(described, "normalizer", ["BertNormalizer"])
    _expect_steps(described, "pre_tokenizer", ["BertPreTokenizer"])
    _warn_of_added_tokens(vocabulary)
    featurizer = WordPieceFeaturizer.of(
        vocabulary.pieces,
        bool(config.get("do_lower_case", normalizer["lowercase"])),
        0,
        config.get("strip_accents", normalizer.get("strip_accents")),
        bool(config.get("tokenize_chinese_chars", normalizer.get("handle_chinese_chars", True))),
        vocabulary.special,
    )
    return Tokenizer(featurizer, vocabulary.order, _words(vocabulary.pieces, "", str))


def _byte_pairs(described: Part, config: Part, vocabulary: _Vocabulary) -> Tokenizer:
    (splitter,) = _expect_steps(described, "pre_tokenizer", ["ByteLevel"])
    if not splitter.get("use_regex", True):
        raise InputError("its tokenizer does not split words as GPT-2's does")
    merges = described["model"]["merges"]
    featurizer = BytePairFeaturizer.of(
        vocabulary.pieces,
        [merge.split(" ") if isinstance(merge, str) else merge for merge in merges],
        vocabulary.added,
        vocabulary.special,
        read_normalizer(list(steps_of(described.get("normalizer")))),
        bool(config.get("add_prefix_space", splitter.get("add_prefix_space"))),
    )
    letters = byte_letters()
    to_bytes = {ord(letter): byte for byte, letter in enumerate(letters)}

    def as_text(piece: str) -> str:
        return piece.translate(to_bytes).encode("latin-1", "replace").decode(errors="replace")

    words = _words(vocabulary.pieces, letters[ord(" ")], as_text)
    return Tokenizer(featurizer, vocabulary.order, words)


def _unigram(described: Part, config: Part, vocabulary: _Vocabulary) -> Tokenizer:
    *_, metaspace = _expect_steps(
        described, "pre_tokenizer", ["WhitespaceSplit", "Metaspace"], ["Metaspace"]
    )
    if metaspace.get("prepend_scheme") == "never" or metaspace.get("add_prefix_space") is False:
        raise InputError("its tokenizer puts no space before the first word")
    _warn_of_added_tokens(vocabulary)
    # The featurizer itself drops spaces at a text's ends, and reads a run of them as one.
    steps = [
        step
        for step in steps_of(described.get("normalizer"))
        if step["type"] != "Strip" and step.get("pattern") != {"Regex": " {2,}"}
    ]
    scores = dict(described["model"]["vocab"])
    featurizer = UnigramFeaturizer.of(
        vocabulary.pieces,
        [scores.get(piece, 0.0) for piece in vocabulary.pieces],
        vocabulary.special,
        read_normalizer(steps),
    )
    return Tokenizer(featurizer, vocabulary.order, _words(vocabulary.pieces, WORD_START, str))


def _expect_steps(described: Part, name: str, *allowed: list[str]) -> list[Part]:
    steps = list(steps_of(described.get(name)))
    kinds = [step["type"] for step in steps]
    if kinds not in allowed:
        raise InputError(f"its tokenizer's {name} is {kinds}, which is not supported")
    return steps


def _warn_of_added_tokens(vocabulary: _Vocabulary) -> None:
    if vocabulary.added:
        warnings.warn(
            f"The encoder's tokenizer has {len(vocabulary.added)} added tokens, such as "
            f"{next(iter(vocabulary.added))!r}. They are cut up like any other text.",
            stacklevel=2,
        )


def _words(pieces: list[str], start: str, as_text: Callable[[str], str]) -> list[str]:
    texts = (as_text(piece.removeprefix(start)) for piece in pieces if piece.startswith(start))
    return [text for text in texts if text.isalpha() and len(text) > 1]
