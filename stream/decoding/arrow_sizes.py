"""Tells what Arrow data will take in memory, before it does. Arrow allocates whatever a stream asks for."""

import struct
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hearthcast.stream.kernels import ipc

_OLD_COMPRESSION = b"ARROW:experimental_compression"
_VALUE_BYTES = 16


def stream_sizes(stream: bytes) -> Iterator[int]:
    """What each batch of some IPC streams, one after another, unpacks to."""
    at, dictionaries = 0, Counter[int]()
    while at < len(stream):
        mark, length = struct.unpack_from("<iI", stream, at)
        metadata, at = stream[at + 8 : at + 8 + length], at + 8 + length
        if mark != -1 or at > len(stream):
            raise ValueError("it is cut short, or other bytes follow it")
        if not length:
            continue
        message = ipc.Table(metadata, 0).follow(0)
        kind, length = message.number(ipc.KIND, "B"), message.number(ipc.BODY_LENGTH, "<Q")
        if at + length > len(stream):
            raise ValueError("it is cut short")
        body, at = np.frombuffer(stream, np.uint8, length, at), at + length
        (_check_known if kind == ipc.SCHEMA and len(metadata) < 2**16 else _check_texts)(message)
        if kind == ipc.RECORD_BATCH:
            yield _batch_size(message.table(ipc.HEADER), body)
        elif kind == ipc.DICTIONARY_BATCH:
            header = message.table(ipc.HEADER)
            name = header.number(ipc.ID, "<q")
            # Arrow copies the whole dictionary to add a delta to it.
            before = dictionaries[name] if header.number(ipc.IS_DELTA, "B") else 0
            dictionaries[name] = before + _batch_size(header.table(ipc.DATA), body)
            yield dictionaries[name]


def _batch_size(batch: ipc.Table, body: NDArray[np.uint8]) -> int:
    """Buffers may overlap, so each is counted. A compressed one starts with its full size, or with -1."""
    starts, sizes = batch.longs(ipc.BUFFERS, 2).reshape(-1, 2).T
    if ((starts < 0) | (sizes < 0) | (starts > len(body) - sizes)).any():
        raise ValueError("a buffer lies outside its batch")
    if batch.has(ipc.COMPRESSION) or _OLD_COMPRESSION in batch.data:
        starts, sizes = starts[sizes >= 8], sizes[sizes >= 8]
        sizes = np.maximum(sizes, body[starts[:, None] + np.arange(8)].view("<i8")[:, 0])
    places = batch.longs(ipc.VARIADIC_COUNTS).clip(0).sum(dtype=np.float64)
    return int(sizes.sum(dtype=np.float64) + _VALUE_BYTES * places)


def _check_texts(message: ipc.Table) -> None:
    """Many offsets may lead to one field or string, of which Arrow would make as many copies."""
    room = 4 * len(message.data)
    for size in _text_sizes(message):
        if (room := room - 16 - size) < 0:
            raise ValueError("its metadata is broken, or repeats itself")


_check_known = lru_cache(16)(_check_texts)


def _text_sizes(message: ipc.Table) -> Iterator[int]:
    def notes(table: ipc.Table, slot: int) -> Iterator[int]:
        return (note.vector(0)[1] + note.vector(1)[1] for note in table.tables(slot))

    yield from notes(message, ipc.MESSAGE_NOTES)
    if message.number(ipc.KIND, "B") == ipc.SCHEMA:
        yield from notes(message.table(ipc.HEADER), ipc.SCHEMA_NOTES)
        levels = [message.table(ipc.HEADER).tables(ipc.FIELDS)]
        while levels:
            for field in levels.pop():
                zoned = field.number(ipc.TYPE_KIND, "B") == ipc.TIMESTAMP
                yield field.vector(ipc.NAME)[1] + (field.table(ipc.TYPE).vector(ipc.TIME_ZONE)[1] if zoned else 0)
                yield from notes(field, ipc.FIELD_NOTES)
                levels.append(field.tables(ipc.CHILDREN))


def shared_size(values: pa.Array) -> int:
    """The bytes of dictionaries and views, which validation reads anew for every batch and every view."""
    if isinstance(values, pa.StringViewArray | pa.BinaryViewArray):
        return int(view_lengths(values).sum())
    own = values.dictionary.get_total_buffer_size() if isinstance(values, pa.DictionaryArray) else 0
    return own + sum(map(shared_size, children(values)))


def spelt_size(values: pa.Array) -> int:
    """About what a column takes as Python objects. Nulls and empty structs take nothing in Arrow."""
    names = sum(map(len, values.type.names)) if isinstance(values, pa.StructArray) else 0
    return len(values) * (_VALUE_BYTES + names) + sum(map(spelt_size, children(values)))


def view_lengths(values: pa.Array) -> NDArray[Any]:
    if not len(values):
        return np.zeros(0, np.uint32)
    lengths = np.frombuffer(values.buffers()[1], "<u4", 4 * len(values), 16 * values.offset)[::4]
    return lengths[values.is_valid().to_numpy(zero_copy_only=False)]  # type: ignore[no-any-return]


def children(values: pa.Array) -> list[pa.Array]:
    if isinstance(values, pa.StructArray | pa.UnionArray):
        return [values.field(at) for at in range(values.type.num_fields)]
    if isinstance(values, pa.DictionaryArray):
        return [values.dictionary]
    if isinstance(values, pa.ExtensionArray):
        return [values.storage]
    return [values.values] if values.type.num_fields else []
