"""Loading word vectors, ELMo and BERT."""
