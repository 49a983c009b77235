"""Keeping freed memory at hand between steps."""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3


def keep_freed_memory() -> None:
    """Stop TensorFlow and glibc from returning each step's large temporaries to the system.

    Faulting them in again takes as long as the rest of a TextCNN step. A process that has set
    TensorFlow's variables, or any of glibc's MALLOC_* ones, keeps its own settings.
    """
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    # That allocator grows as needed, but would otherwise refuse to pass 64 GB.
    os.environ.setdefault("TF_CPU_BFC_MEM_LIMIT_IN_MB", str(1 << 22))
    if platform.system() != "Linux" or any(name.startswith("MALLOC_") for name in os.environ):
        return
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for option, megabytes in (_MMAP_THRESHOLD, 32), (_TRIM_THRESHOLD, 256), (_TOP_PAD, 64):
            mallopt(option, megabytes << 20)
