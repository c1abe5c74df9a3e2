"""Having freed memory used again, or given back. By default each thread keeps its own."""

import ctypes
import sys
from contextlib import suppress

from handlers.settings import set_variable

# From glibc's malloc.h.
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


def tune_allocators(gives_back: bool) -> None:
    """Before polars is imported. Giving back at once takes a little time, and lowers the peak."""
    soon = ",dirty_decay_ms:20" * gives_back
    set_variable("_RJEM_MALLOC_CONF", f"narenas:1,muzzy_decay_ms:0{soon}")
    if gives_back and sys.platform == "linux":
        # Only glibc is sure to have it.
        with suppress(AttributeError):
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_ARENA_MAX, 2)
            mallopt(_M_MMAP_THRESHOLD, 1 << 20)
