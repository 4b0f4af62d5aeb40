"""A game's key: a 64-bit hash of its run and id, the same on every machine and in every release."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.stream.kernels.compiling import kernel, leaf

Keys = NDArray[np.int64]

HELD_OUT = "(((key >> 32) & 4294967295) % 10 = 0)"
"""SQL for the tenth of games that nightly runs never train on. It reads the half of a key that `sampled` does not."""


def game_keys(events: pa.Table) -> Keys:
    """Never zero. Rows with no `game_id` get a key too, which means nothing."""
    return extend(extend(np.zeros(len(events), np.int64), events["run"]), events["game_id"])


def extend(keys: Keys, strings: pa.ChunkedArray) -> Keys:
    """The hash of each key together with its string."""
    hashes, start = keys.astype(np.uint64), 0
    for chunk in strings.chunks:
        if len(chunk):
            _, offsets, text = chunk.cast(pa.string()).buffers()
            bounds = np.frombuffer(offsets, np.int32, len(chunk) + 1, chunk.offset * 4)
            _mix_in(hashes[start : start + len(chunk)], bounds, np.frombuffer(text or b"", np.uint8))
        start += len(chunk)
    return hashes.view(np.int64)


def first_occurrences(values: Keys) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """A number for each value, in the order of first appearance, and where each first appears."""
    numbers = pa.array(values).dictionary_encode().indices.to_numpy()
    return numbers, np.diff(np.maximum.accumulate(numbers), prepend=-1) > 0


def sampled(keys: Keys, share: float | NDArray[np.float64]) -> NDArray[np.bool_]:
    """Whether each game is among a share of all games. A smaller share's games are in every larger one."""
    return (keys & 0xFFFFFFFF) < np.multiply(share, 2**32)


@leaf
def hash_of(seed: np.uint64, text: NDArray[Any], start: int, end: int) -> Any:
    """FNV-1a over the bytes, then SplitMix64's finaliser. Never zero."""
    value = seed ^ np.uint64(0xCBF29CE484222325)
    for at in range(start, end):
        value = (value ^ np.uint64(text[np.uint64(at)])) * np.uint64(0x100000001B3)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return max(value ^ (value >> np.uint64(31)), np.uint64(1))


@kernel
def _mix_in(hashes: NDArray[Any], bounds: NDArray[Any], text: NDArray[Any]) -> None:
    for row in range(len(hashes)):
        hashes[row] = hash_of(hashes[row], text, bounds[row], bounds[row + 1])
