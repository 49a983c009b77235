"""A model from a model: pruned, shrunk, distilled, averaged or retrained."""
