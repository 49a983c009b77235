"""All code that is particular to TensorFlow, JAX or PyTorch, behind one object: `kernels`."""

from importlib import import_module

import keras

from keras_textclf.backend.base import Kernels, Tensor
from keras_textclf.backend.memory import keep_freed_memory

kernels: Kernels = import_module(f"{__name__}.{keras.backend.backend()}_kernels").KERNELS
keep_freed_memory()

__all__ = ["Tensor", "kernels"]
