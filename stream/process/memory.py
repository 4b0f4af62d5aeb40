"""Keeps a server's memory level, and a batch's memory cheap. Without glibc, its settings do not apply."""

import ctypes
import gc
import os
import threading

from hearthcast.stream.process.threads import cpu_budget

_LIBC = ctypes.CDLL(None)
_GLIBC = hasattr(_LIBC, "malloc_trim")
_RELEASE_SECONDS = 60
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def share_heaps() -> None:
    """glibc deals new threads over eight heaps a core, and each heap keeps the most that any of them needed.

    Call it before DuckDB starts its threads: glibc settles the number for good once it has made nine.
    """
    if _GLIBC:
        _LIBC.mallopt(_M_ARENA_MAX, cpu_budget())


def keep_arrow_in_the_heap() -> None:
    """Arrow's own allocator gives pages back between batches. Call it before pyarrow loads."""
    if _GLIBC:
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def expect_batches() -> None:
    """Each batch uses the pages of the last, and Python does not search its messages for cycles while it is gathered.

    Call it after the imports, whose objects are then never searched again, and before a model is loaded.
    """
    gc.freeze()
    gc.set_threshold(50_000)
    if _GLIBC:
        _LIBC.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        _LIBC.mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)


def release_now_and_then(stop: threading.Event) -> None:
    """Else a worker would keep for good what its largest batch took."""
    while not stop.wait(_RELEASE_SECONDS):
        release_freed_memory()


def release_freed_memory() -> None:
    import pyarrow as pa

    pa.default_memory_pool().release_unused()
    if _GLIBC:
        _LIBC.malloc_trim(0)
