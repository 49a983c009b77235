"""Files, labels, splits and batches. Imports no Keras."""
