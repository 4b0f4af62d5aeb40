"""The form in which features travel to the device: exact, and about a quarter of the size.

First comes an int32 for each feature, which says where its row starts. A row is bytes if all its
values in this batch are small whole numbers, and else float32, which a negative start marks.
"""

import numpy as np
import torch
import triton
import triton.language as tl
from numpy.typing import NDArray

from hearthcast.stream.kernels.compiling import kernel

_COLUMNS = 256


def room_for(features: int, size: int) -> int:
    """The most bytes that `size` states can take."""
    return 4 * features * (1 + size)


@kernel
def pack(matrix: NDArray[np.float32], first: int, size: int, packed: NDArray[np.int8]) -> int:
    """Write `size` states from column `first`, with zeros for those past the end. Returns the bytes used."""
    used = 4 * len(matrix)
    starts = packed[:used].view(np.int32)
    for feature in range(len(matrix)):
        values, narrow = matrix[feature, first : first + size], packed[used : used + size]
        misfits = np.int32(0)
        for column in range(len(values)):
            value = values[column]
            # Casting NaN or a huge value to an integer is undefined.
            small = np.int8(np.int32(value if abs(value) < np.float32(128) else np.float32(0)))
            narrow[column] = small
            misfits |= np.int32(np.float32(small) != value)
        if misfits:
            wide = packed[used : used + 4 * size].view(np.float32)
            for column in range(len(values)):
                wide[column] = values[column]
            wide[len(values) :] = 0
            starts[feature], used = -used, used + 4 * size
        else:
            narrow[len(values) :] = 0
            starts[feature], used = used, used + size
    return used


@triton.jit
def _unpack(packed: tl.tensor, matrix: tl.tensor, size: tl.tensor, columns: tl.constexpr) -> None:
    feature, column = tl.program_id(0), tl.program_id(1) * columns + tl.arange(0, columns)
    start = tl.load(packed.to(tl.pointer_type(tl.int32)) + feature)
    if start < 0:
        values = tl.load((packed + -start).to(tl.pointer_type(tl.float32)) + column)
    else:
        values = tl.load(packed + start + column).to(tl.float32)
    tl.store(matrix + feature * size + column, values)


def unpack(packed: torch.Tensor, features: int, size: int) -> torch.Tensor:
    """The matrix again. `size` is a multiple of 256."""
    matrix = packed.new_empty((features, size), dtype=torch.float32)
    _unpack[features, size // _COLUMNS](packed, matrix, size, _COLUMNS, enable_fp_fusion=True)
    return matrix
