"""Tiny random checkpoints of each family, as `transformers` saves them."""

import string
from functools import cache

import torch
import transformers

from tests.samples import FILLERS, TOPICS, scratch

WORDS = [*FILLERS, *(word for words in TOPICS.values() for word in words)]
SIZES = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 3}


def wordpiece(**settings):
    letters = [*string.ascii_letters, *"äöüÄß"]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *letters]
    pieces += [f"##{piece}" for piece in [*letters, "的"]]
    return transformers.BertTokenizer({piece: i for i, piece in enumerate(pieces)}, **settings)


#: For each family, what makes its tokenizer, and the rest of its config.
FAMILIES = {
    "bert": (wordpiece, {"intermediate_size": 24}),
    "distilbert": (wordpiece, {"hidden_dim": 24}),
}


def random_model(family, kind=transformers.AutoModel, **changes):
    """A model whose biases and norms are random too, so that none can be mixed up unnoticed."""
    make_tokenizer, settings = FAMILIES[family]
    tokenizer = make_tokenizer()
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
