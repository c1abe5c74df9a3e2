"""Having freed memory used again, or given back. By default each thread keeps its own."""

import ctypes
import sys
from contextlib import suppress

from handlers.settings import set_variable

# From glibc's malloc.h.
_MALLOPT = {"TRIM_THRESHOLD": -1, "MMAP_THRESHOLD": -3, "ARENA_MAX": -8}


def tune_allocators(gives_back: bool) -> None:
    """Before polars is imported. A server `gives_back` at once, which costs a little time."""
    # Above the oversize threshold, a block would be given back at once whatever the decay.
    decay = "dirty_decay_ms:20" if gives_back else "dirty_decay_ms:1000,oversize_threshold:0"
    set_variable("_RJEM_MALLOC_CONF", f"narenas:1,muzzy_decay_ms:0,{decay}")
    if gives_back:
        _set_malloc(ARENA_MAX=2, MMAP_THRESHOLD=1 << 20)
        return
    # The tables that readers send are large blocks, and fresh pages for each are slow.
    kept = {"MMAP_THRESHOLD": 32 << 20, "TRIM_THRESHOLD": 32 << 20}
    _set_malloc(**kept)
    # For the readers themselves.
    for name, value in kept.items():
        set_variable(f"MALLOC_{name}_", str(value))


def _set_malloc(**options: int) -> None:
    if sys.platform == "linux":
        # Only glibc is sure to have it.
        with suppress(AttributeError):
            for name, value in options.items():
                ctypes.CDLL(None).mallopt(_MALLOPT[name], value)
