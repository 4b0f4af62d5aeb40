"""Says in constant time whether the store has met a game, and where its rows are.

DuckDB could only answer that by a scan, or by an index that it holds in memory. This is a hash table
in a nameless file, so the system keeps as much of it in memory as it can spare. It is made afresh
from the database at each start, and so can never disagree with it after a crash.
"""

import mmap
import os
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearthcast.stream.game_keys import Keys
from hearthcast.stream.kernels.compiling import kernel, leaf

NEVER, CLOSED = 0, -1
OPENED, ENDED = 1, 2

_MAX_LOAD = 0.75
_SLOT_BYTES = 24


class Places(NamedTuple):
    opened: Keys
    """The seq of each game's first score; or NEVER, or CLOSED."""
    ended: Keys
    """The seq of its result, or NEVER."""


class GameIndex:
    def __init__(self, folder: Path) -> None:
        self._folder, self._games, self._lock = folder, 0, threading.Lock()
        self._allocate(2**12)

    def find(self, keys: Keys) -> Places:
        with self._lock:
            return Places(*_find(self._slots, keys))

    def reserve(self, more: int) -> None:
        """Called before a commit, so that noting its games afterwards cannot fail."""
        if self._games + more > _MAX_LOAD * len(self._slots):
            with self._lock:
                old = self._slots
                self._allocate(int(2 * (self._games + more) / _MAX_LOAD))
                _move(old, self._slots)

    def note(self, column: int, keys: Keys, seqs: Keys) -> None:
        self.reserve(len(keys))
        with self._lock:
            self._games += _note(self._slots, column, keys, seqs)

    def release_pages(self) -> None:
        """Hands the pages back to the system's cache, from which they return when they are needed."""
        if hasattr(mmap, "MADV_DONTNEED"):
            with self._lock:
                self._map.madvise(mmap.MADV_DONTNEED)

    def _allocate(self, slots: int) -> None:
        with tempfile.TemporaryFile(dir=self._folder) as file:
            file.truncate(slots * _SLOT_BYTES)
            if hasattr(os, "posix_fallocate"):
                # On a full disk, writing to a hole in a mapped file would kill the process.
                os.posix_fallocate(file.fileno(), 0, slots * _SLOT_BYTES)
            self._map = mmap.mmap(file.fileno(), 0)
        self._slots = np.frombuffer(self._map, np.int64).reshape(slots, 3)


@leaf
def _slot(slots: Keys, key: np.int64) -> int:
    """The key's slot, or the empty one that it would take."""
    slot = int((np.uint64(key) >> np.uint64(11)) * (len(slots) / 2**53)) % len(slots)
    while slots[slot, 0] != key and slots[slot, 0] != 0:
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return slot


@kernel
def _find(slots: Keys, keys: Keys) -> NDArray[np.int64]:
    found = np.empty((2, len(keys)), np.int64)
    for row in range(len(keys)):
        slot = _slot(slots, keys[row])
        found[0, row], found[1, row] = slots[slot, OPENED], slots[slot, ENDED]
    return found


@kernel
def _note(slots: Keys, column: int, keys: Keys, seqs: Keys) -> int:
    added = 0
    for row in range(len(keys)):
        slot = _slot(slots, keys[row])
        added += slots[slot, 0] == 0
        slots[slot, 0], slots[slot, column] = keys[row], seqs[row]
    return added


@kernel
def _move(old: Keys, slots: Keys) -> None:
    for row in range(len(old)):
        if old[row, 0] != 0:
            slots[_slot(slots, old[row, 0])] = old[row]
