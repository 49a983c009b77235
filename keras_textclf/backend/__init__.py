"""All code that is particular to TensorFlow, JAX or PyTorch, behind one object: `kernels`."""

from importlib import import_module

import keras

from keras_textclf.backend.base import Kernels, Tensor

kernels: Kernels = import_module(f"{__name__}.{keras.backend.backend()}_kernels").KERNELS

__all__ = ["Tensor", "kernels"]
