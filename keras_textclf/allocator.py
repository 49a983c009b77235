"""Keeping freed memory at hand between steps, and only then.

Faulting each step's large temporaries in again takes as long as the rest of a TextCNN step.
"""

import ctypes
import os
import platform

#: Options of glibc's `mallopt`, and the megabytes to set them to.
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_MEGABYTES = {_MMAP_THRESHOLD: 32, _TRIM_THRESHOLD: 256, _TOP_PAD: 64}


def _call_glibc(name: str, *arguments: int) -> None:
    """Unless there is none, or a MALLOC_* variable has set its allocator up."""
    if platform.system() != "Linux" or any(key.startswith("MALLOC_") for key in os.environ):
        return
    if function := getattr(ctypes.CDLL(None), name, None):
        function(*arguments)


def keep_freed_memory() -> None:
    """Stop glibc from returning memory to the system."""
    for option, megabytes in _MEGABYTES.items():
        _call_glibc("mallopt", option, megabytes << 20)


def return_freed_memory() -> None:
    """Call when work moves to other threads, which cannot reuse what these have freed."""
    _call_glibc("malloc_trim", 0)


def take_over_allocators() -> None:
    """For a process of our own, before TensorFlow starts: turn its pooling allocator on too."""
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    # That allocator grows as needed, but would otherwise refuse to pass 64 GB.
    os.environ.setdefault("TF_CPU_BFC_MEM_LIMIT_IN_MB", str(1 << 22))
    keep_freed_memory()
