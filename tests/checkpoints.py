"""Tiny random checkpoints of each family, as `transformers` saves them."""

import json
import string
from functools import cache

import tokenizers
import torch
import transformers
from tokenizers import models, normalizers, pre_tokenizers, processors, trainers

from tests.samples import FILLERS, TOPICS, scratch, tickets

WORDS = [*FILLERS, *(word for words in TOPICS.values() for word in words)]
CORPUS = [*tickets(60)[0], *["aaaa abab aab bbb a's b'll 'd'm 111 1.. é'' a \n\n\tb\n b"] * 3]
SIZES = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 3}


def wordpiece(**settings):
    letters = [*string.ascii_letters, *"äöüÄß"]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *letters]
    pieces += [f"##{piece}" for piece in [*letters, "的"]]
    return transformers.BertTokenizer({piece: i for i, piece in enumerate(pieces)}, **settings)


def _wrapped(tokenizer, padding, unknown, opening, closing):
    marks = [(token, tokenizer.token_to_id(token)) for token in (opening, closing)]
    tokenizer.post_processor = processors.TemplateProcessing(f"{opening} $A {closing}", None, marks)
    names = {"pad_token": padding, "unk_token": unknown, "cls_token": opening, "sep_token": closing}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **names)


def _trained_byte_pairs(special, prefix_space=False):
    tokenizer = tokenizers.Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=prefix_space)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=500, special_tokens=special, initial_alphabet=alphabet)
    tokenizer.train_from_iterator(CORPUS, trainer)
    return tokenizer


def byte_pairs(prefix_space=False):
    tokenizer = _trained_byte_pairs(["<s>", "<pad>", "</s>", "<unk>"], prefix_space)
    return _wrapped(tokenizer, "<pad>", "<unk>", "<s>", "</s>")


def byte_pairs_with_added_tokens():
    """As ModernBERT's: NFC, tokens for runs of spaces, and the special tokens last."""
    tokenizer = _trained_byte_pairs(["|||IP|||"])
    described = json.loads(tokenizer.to_str())
    described["added_tokens"][0] |= {"special": False, "normalized": True}
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(described))
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_tokens([" " * 4, " " * 3, " " * 2, "ab'a"])
    tokenizer.add_special_tokens(["[UNK]", "[CLS]", "[SEP]", "[PAD]"])
    return _wrapped(tokenizer, "[PAD]", "[UNK]", "[CLS]", "[SEP]")


def unigram():
    """With whole numbers for scores, so that there are many ties."""
    from sentencepiece import SentencePieceNormalizer, sentencepiece_model_pb2

    spec = SentencePieceNormalizer(rule_name="nmt_nfkc").serialized_normalizer_spec()
    charsmap = sentencepiece_model_pb2.NormalizerSpec.FromString(spec).precompiled_charsmap
    pieces = [*string.ascii_lowercase, *"▁é1.的我", "aa", "ab", "ba", "aab", "..", "我的", "好的"]
    pieces = dict.fromkeys([*pieces, "▁a", "▁ab", *(f"▁{word}" for word in WORDS), *WORDS])
    scored = [(piece, -2.0 - number % 3) for number, piece in enumerate(pieces)]
    special = ["<s>", "<pad>", "</s>", "<unk>"]
    tokenizer = tokenizers.Tokenizer(models.Unigram([(t, 0.0) for t in special] + scored, 3))
    tokenizer.normalizer = normalizers.Precompiled(charsmap)
    splitters = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(splitters)
    return _wrapped(tokenizer, "<pad>", "<unk>", "<s>", "</s>")


_BERT = {"intermediate_size": 24}
_MODERN = {"local_attention": 4, "global_attn_every_n_layers": 2}
_NO_IDS = dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"])
#: For each family, what makes its tokenizer, and the rest of its config.
FAMILIES = {
    "bert": (wordpiece, _BERT),
    "distilbert": (wordpiece, {"hidden_dim": 24}),
    "modernbert": (byte_pairs_with_added_tokens, _BERT | _MODERN | _NO_IDS),
    "roberta": (byte_pairs, _BERT),
    "xlm-roberta": (unigram, _BERT),
}


def random_model(family, kind=transformers.AutoModel, tokenizer=None, **changes):
    """A model whose biases and norms are random too, so that none can be mixed up unnoticed."""
    make_tokenizer, settings = FAMILIES[family]
    tokenizer = tokenizer or make_tokenizer()
    ids = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
    config = transformers.AutoConfig.for_model(family, **SIZES | ids | settings | changes)
    model = kind.from_config(config).eval()
    generator = torch.Generator().manual_seed(0)
    for name, parameter in model.named_parameters():
        is_scale = "norm.weight" in name.lower()
        parameter.data = is_scale + 0.2 * torch.randn(parameter.shape, generator=generator)
    return model, tokenizer


def save(folder, model, tokenizer, **options):
    model.save_pretrained(folder, **options)
    tokenizer.save_pretrained(folder)
    return folder


@cache
def tiny_checkpoint(family):
    """A masked LM's folder, which tests may read but not change."""
    return save(scratch() / family, *random_model(family, transformers.AutoModelForMaskedLM))
