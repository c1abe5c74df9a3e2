"""Having freed memory used again, or given back. It saves a worker a fifth of its peak."""

import ctypes
import sys
from contextlib import suppress

from handlers.settings import default_variable

# From glibc's malloc.h.
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


def tune_allocators() -> None:
    """Before polars is imported. By default each thread keeps what it has freed to itself."""
    default_variable("_RJEM_MALLOC_CONF", "narenas:1,dirty_decay_ms:20,muzzy_decay_ms:0")
    if sys.platform == "linux":
        # Only glibc is sure to have it.
        with suppress(AttributeError):
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_ARENA_MAX, 2)
            mallopt(_M_MMAP_THRESHOLD, 1 << 20)
