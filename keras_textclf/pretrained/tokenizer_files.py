"""The tokenizer that a Hugging Face checkpoint describes."""

import re

from keras_textclf.errors import InputError
from keras_textclf.pretrained.repository import Folder


def read_vocabulary(repository: Folder) -> tuple[list[str], bool]:
    """The word pieces, and whether text is put in lower case."""
    config = repository.json("tokenizer_config.json")
    kind = config.get("tokenizer_class") or "BertTokenizer"
    if not re.search("BertTokenizer|PreTrainedTokenizerFast|TokenizersBackend", kind):
        raise InputError(f"its tokenizer is {kind}, which is not supported")
    if described := repository.json("tokenizer.json"):
        if "max_input_chars_per_word" not in described["model"]:
            raise InputError("its tokenizer is not WordPiece")
        ids = described["model"]["vocab"]
        vocabulary, lowercase = sorted(ids, key=ids.get), described["normalizer"]["lowercase"]
    else:
        text = repository.get("vocab.txt").read_text(encoding="utf-8")
        # Not splitlines(): the Chinese vocabulary has U+2028 as a word piece.
        vocabulary = text.removesuffix("\n").split("\n")
        lowercase = not any(re.match("(##)?[A-Z]", piece) for piece in vocabulary)
    return vocabulary, bool(config.get("do_lower_case", lowercase))
