"""Training several models to choose among them."""
