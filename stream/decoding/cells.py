"""Packs the cells of parsed records into Arrow's columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearthcast.stream.decoding.outline import ABSENT, FLAG, INTEGER, LIST, RECORD, TEXT
from hearthcast.stream.decoding.simdjson import copy
from hearthcast.stream.kernels.compiling import kernel, leaf
from hearthcast.stream.kernels.flat import LENGTH, NULLS, OFFSETS, VALIDITY, VALUES

_Array = NDArray[Any]


@leaf
def _length_at(texts: _Array, cell: int) -> Any:
    """No text is as long as 64 kB."""
    return np.intp(texts[np.uintp(cell)]) | np.intp(texts[np.uintp(cell + 1)]) << 8


@leaf
def _write_bits(cells: _Array, column: int, rows: int, least: int, data: _Array, start: int) -> None:
    """A bit for each cell, set where it is at least `least`."""
    for byte in range((rows + 7) // 8):
        bits = 0
        for bit in range(8):
            bits |= int(cells[column, np.uintp(8 * byte + bit)] >= least) << bit
        data[np.uintp(start + byte)] = bits


@leaf
def _note(message: _Array, place: int, body: int, start: int, size: int) -> int:
    """Says where a buffer lies, and returns where the next may start."""
    message[place], message[place + 1] = start - body, size
    return start + (size + 7) // 8 * 8


@kernel
def message_of(
    nodes: _Array,
    counts: _Array,
    cells: _Array,
    texts: _Array,
    head: _Array,
    places: _Array,
    rows_at: int,
    size_at: int,
) -> _Array:
    """An IPC message. `counts` has the rows of each list, and of the root."""
    # A default is in `texts` once, however many rows have it.
    size = head.nbytes + len(texts)
    for column in range(len(places)):
        node = nodes[column]
        default = _length_at(texts, node.default) if node.kind >= TEXT and node.default != ABSENT else 0
        size += 32 + counts[node.rows] * (default + (1 if node.kind == FLAG else 5))
    message = np.zeros(size // 8 + 1, np.int64)
    data, numbers, body, at = message.view(np.uint8), message.view(np.int32), head.nbytes, head.nbytes
    for word in range(len(head)):
        message[word] = head[word]
    for column in range(len(places)):
        kind, rows, nulls = nodes[column].kind, counts[nodes[column].rows], 0
        for row in range(8):
            cells[column, rows + row] = ABSENT
        for row in range(rows if kind != RECORD else 0):
            nulls += cells[column, row] == ABSENT
        message[places[column, LENGTH]], message[places[column, NULLS]] = rows, nulls
        if nulls:
            _write_bits(cells, column, rows, ABSENT + 1, data, at)
        at = _note(message, places[column, VALIDITY], body, at, (rows + 7) // 8 if nulls else 0)
        if kind == FLAG:
            _write_bits(cells, column, rows, 1, data, at)
            at = _note(message, places[column, VALUES], body, at, (rows + 7) // 8)
        elif kind in (INTEGER, LIST):
            # A list's cells are the ends of its rows, which come after a zero.
            first = at // 4 + (kind == LIST)
            for row in range(rows):
                numbers[np.uintp(first + row)] = cells[column, row] * (cells[column, row] != ABSENT)
            at = _note(message, places[column, VALUES], body, at, 4 * (first + rows) - at)
        elif kind >= TEXT:
            ends, size = at // 4 + 1, 0
            at = _note(message, places[column, OFFSETS], body, at, 4 * (rows + 1))
            for row in range(rows):
                cell = cells[column, row]
                if cell != ABSENT:
                    length = _length_at(texts, cell)
                    copy(np.intp(data.ctypes.data) + at + size, np.intp(texts.ctypes.data) + cell + 4, length)
                    size += length
                numbers[np.uintp(ends + row)] = size
            at = _note(message, places[column, VALUES], body, at, size)
    message[rows_at], message[size_at] = counts[len(places)], at - body
    return message[: at // 8]
