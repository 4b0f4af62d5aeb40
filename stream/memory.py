"""Hands freed memory back to the system."""

import ctypes

import pyarrow as pa

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_freed_memory() -> None:
    """Allocators keep what each thread has freed, so a server's many threads would each hold on to their own peak."""
    pa.default_memory_pool().release_unused()
    if _trim:
        _trim(0)
