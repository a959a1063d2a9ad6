"""How a command's process reuses its memory. The library leaves this alone, as the process is not its own."""

import ctypes
import gc
import os
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h


def tune_memory() -> None:
    """Before polars or Arrow is imported."""
    gc.set_threshold(100_000, 20, 20)  # importing makes many objects and no garbage
    # Each chunk needs the memory that the last one freed. Handed back in between, it has to be faulted in again.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:10000,narenas:1,oversize_threshold:0")
    if sys.platform == "linux":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def keep_freed_arrays() -> None:
    """The same for NumPy, on any thread: each signal's fit needs the arrays that the last one freed."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in {_M_TRIM_THRESHOLD: 512 << 20, _M_MMAP_THRESHOLD: 32 << 20, _M_ARENA_MAX: 1}.items():
            ctypes.CDLL(None).mallopt(option, value)
