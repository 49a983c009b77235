"""One module for each format, which defines `write(model, path, quantize)` and runs on TensorFlow.

The module of the same name in `runtime.formats` names the format and runs its files.
"""
