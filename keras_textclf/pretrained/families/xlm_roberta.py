"""XLM-RoBERTa (Conneau et al. 2020), which differs from RoBERTa only in its tokenizer."""

from keras_textclf.pretrained.families.roberta import PREFIX, read

__all__ = ["PREFIX", "read"]
