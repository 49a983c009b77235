"""What a model is made of, and how that is stored."""
