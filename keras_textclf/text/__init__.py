"""Raw text to integer arrays, written once for NumPy and TensorFlow. Imports no Keras."""
