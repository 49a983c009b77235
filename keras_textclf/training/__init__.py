"""The default recipe and the training steps."""
