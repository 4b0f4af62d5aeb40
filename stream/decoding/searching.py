"""Finds a byte in a text with the C library, which is ten times as quick at that as NumPy."""

from typing import Any

import numpy as np
from numba.core import types
from numpy.typing import NDArray

from hearthcast.stream.kernels.compiling import kernel

_memchr: Any = types.ExternalFunction("memchr", types.intp(types.intp, types.intc, types.intp))


@kernel
def places_of(byte: int, text: NDArray[np.uint8]) -> NDArray[np.int64]:
    start, places = np.intp(text.ctypes.data), np.empty(0, np.int64)
    for counting in (True, False):
        count, found = 0, _memchr(start, byte, len(text))
        while found:
            if not counting:
                places[count] = found - start
            count, found = count + 1, _memchr(found + 1, byte, start + len(text) - found - 1)
        if counting:
            places = np.empty(count, np.int64)
    return places
