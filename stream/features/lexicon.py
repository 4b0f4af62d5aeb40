"""Gives the strings of a column their numbers, with no Python object for any of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.stream.game_keys import extend, hash_of
from hearthcast.stream.kernels.compiling import kernel, leaf
from hearthcast.stream.kernels.flat import LENGTH, NULLS, OFFSETS, VALIDITY, VALUES, Flat

_Array = NDArray[Any]

UNKNOWN = -1


class Lexicon:
    """A string is known by its 64-bit hash, as a game is."""

    def __init__(self, numbers: Mapping[Any, int]) -> None:
        """Its keys are strings, or pairs of a scope and a string."""
        hashes = np.zeros(len(numbers), np.int64)
        for strings in zip(*(key if isinstance(key, tuple) else (key,) for key in numbers), strict=True):
            hashes = extend(hashes, pa.chunked_array([strings], pa.string()))
        self._slots = np.zeros((4 << len(numbers).bit_length(), 2), np.int64)
        _insert(self._slots, hashes, np.array(list(numbers.values()), np.int64))

    def numbers(self, flat: Flat, path: str, scope: str | None = None) -> tuple[NDArray[np.int32], int]:
        """With how many are `UNKNOWN`, which nulls are too."""
        columns = flat.layout.columns
        return _find(self._slots, flat.data, flat.spans, columns[path], columns[scope] if scope else -1)


@leaf
def _slot(slots: _Array, key: Any) -> Any:
    slot = key & (len(slots) - 1)
    while slots[slot, 0] != key and slots[slot, 0] != 0:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@leaf
def _hash_at(seed: Any, data: _Array, bounds: _Array, spans: _Array, column: int, row: int) -> Any:
    at, text = np.uintp(spans[column, OFFSETS] // 4 + row), spans[column, VALUES]
    return hash_of(seed, data, text + bounds[at], text + bounds[at + np.uintp(1)])


@kernel
def _insert(slots: _Array, hashes: _Array, numbers: _Array) -> None:
    for row in range(len(hashes)):
        slot = _slot(slots, hashes[row])
        slots[slot, 0], slots[slot, 1] = hashes[row], numbers[row] - UNKNOWN


@kernel
def _find(slots: _Array, data: _Array, spans: _Array, column: int, scope: int) -> tuple[NDArray[np.int32], int]:
    numbers, unknown = np.empty(spans[column, LENGTH], np.int32), 0
    bounds = data.view(np.int32)
    for row in range(len(numbers)):
        seed = np.uint64(0) if scope < 0 else _hash_at(np.uint64(0), data, bounds, spans, scope, row)
        key = _hash_at(seed, data, bounds, spans, column, row)
        null = spans[column, NULLS] and not data[spans[column, VALIDITY] + (row >> 3)] >> (row & 7) & 1
        numbers[row] = UNKNOWN if null else slots[_slot(slots, np.int64(key)), 1] + UNKNOWN
        unknown += numbers[row] == UNKNOWN
    return numbers, unknown
