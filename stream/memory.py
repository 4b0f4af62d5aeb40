"""Keeps a server's memory level, though its threads come and go. Without glibc, only Arrow's part applies."""

import ctypes

import pyarrow as pa

from hearthcast.stream.threads import cpu_budget

_LIBC = ctypes.CDLL(None)
_GLIBC = hasattr(_LIBC, "malloc_trim")
_M_ARENA_MAX = -8


def share_heaps() -> None:
    """glibc deals new threads over eight heaps a core, and each heap keeps the most that any of them needed.

    Call it before DuckDB starts its threads: glibc settles the number for good once it has made nine.
    """
    if _GLIBC:
        _LIBC.mallopt(_M_ARENA_MAX, cpu_budget())


def release_freed_memory() -> None:
    pa.default_memory_pool().release_unused()
    if _GLIBC:
        _LIBC.malloc_trim(0)
