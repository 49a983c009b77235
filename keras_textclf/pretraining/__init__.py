"""Training ELMo's language model on unlabelled texts."""
