"""Tells what Arrow data will take in memory, before it does. Arrow allocates whatever a stream asks for."""

import struct
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

# The slots of the tables in the format's Message.fbs and Schema.fbs, and the members of their unions.
_KIND, _HEADER, _BODY_LENGTH, _MESSAGE_NOTES = 1, 2, 3, 4
_SCHEMA, _DICTIONARY_BATCH, _RECORD_BATCH = 1, 2, 3
_FIELDS, _SCHEMA_NOTES = 1, 2
_NAME, _TYPE_KIND, _TYPE, _CHILDREN, _FIELD_NOTES = 0, 2, 3, 5, 6
_TIMESTAMP, _TIME_ZONE = 10, 1
_ID, _DATA, _IS_DELTA = 0, 1, 2
_BUFFERS, _COMPRESSION, _VARIADIC_COUNTS = 2, 3, 4

_OLD_COMPRESSION = b"ARROW:experimental_compression"
_VALUE_BYTES = 16


class _Table(NamedTuple):
    """A FlatBuffers table. Reading outside the data raises `struct.error` or `ValueError`."""

    data: bytes
    at: int

    def _read(self, form: str, at: int) -> int:
        if at < 0:
            raise ValueError("an offset leads outside the metadata")
        return int(struct.unpack_from(form, self.data, at)[0])

    def _place(self, slot: int) -> int:
        """Zero for an absent member."""
        slots = self.at - self._read("<i", self.at)
        offset = self._read("<H", slots + 4 + 2 * slot) if 4 + 2 * slot < self._read("<H", slots) else 0
        return offset and self.at + offset

    def follow(self, place: int) -> "_Table":
        return _Table(self.data, place + self._read("<I", place))

    def has(self, slot: int) -> bool:
        return bool(self._place(slot))

    def number(self, slot: int, form: str) -> int:
        return self._read(form, place) if (place := self._place(slot)) else 0

    def table(self, slot: int) -> "_Table":
        if not (place := self._place(slot)):
            raise ValueError("a part of the metadata is missing")
        return self.follow(place)

    def vector(self, slot: int) -> tuple[int, int]:
        """Its start and its length. A string is a vector too."""
        if not (place := self._place(slot)):
            return 0, 0
        at = self.follow(place).at
        return at + 4, self._read("<I", at)

    def tables(self, slot: int) -> Iterator["_Table"]:
        start, count = self.vector(slot)
        return map(self.follow, range(start, start + 4 * count, 4))

    def longs(self, slot: int, each: int = 1) -> NDArray[np.int64]:
        start, count = self.vector(slot)
        return np.frombuffer(self.data, "<i8", each * count, start)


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
        message = _Table(metadata, 0).follow(0)
        kind, length = message.number(_KIND, "B"), message.number(_BODY_LENGTH, "<Q")
        if at + length > len(stream):
            raise ValueError("it is cut short")
        body, at = np.frombuffer(stream, np.uint8, length, at), at + length
        (_check_known if kind == _SCHEMA and len(metadata) < 2**16 else _check_texts)(message)
        if kind == _RECORD_BATCH:
            yield _batch_size(message.table(_HEADER), body)
        elif kind == _DICTIONARY_BATCH:
            header = message.table(_HEADER)
            name = header.number(_ID, "<q")
            # Arrow copies the whole dictionary to add a delta to it.
            before = dictionaries[name] if header.number(_IS_DELTA, "B") else 0
            dictionaries[name] = before + _batch_size(header.table(_DATA), body)
            yield dictionaries[name]


def _batch_size(batch: _Table, body: NDArray[np.uint8]) -> int:
    """Buffers may overlap, so each is counted. A compressed one starts with its full size, or with -1."""
    starts, sizes = batch.longs(_BUFFERS, 2).reshape(-1, 2).T
    if ((starts < 0) | (sizes < 0) | (starts > len(body) - sizes)).any():
        raise ValueError("a buffer lies outside its batch")
    if batch.has(_COMPRESSION) or _OLD_COMPRESSION in batch.data:
        starts, sizes = starts[sizes >= 8], sizes[sizes >= 8]
        sizes = np.maximum(sizes, body[starts[:, None] + np.arange(8)].view("<i8")[:, 0])
    places = batch.longs(_VARIADIC_COUNTS).clip(0).sum(dtype=np.float64)
    return int(sizes.sum(dtype=np.float64) + _VALUE_BYTES * places)


def _check_texts(message: _Table) -> None:
    """Many offsets may lead to one field or string, of which Arrow would make as many copies."""
    room = 4 * len(message.data)
    for size in _text_sizes(message):
        if (room := room - 16 - size) < 0:
            raise ValueError("its metadata is broken, or repeats itself")


_check_known = lru_cache(16)(_check_texts)


def _text_sizes(message: _Table) -> Iterator[int]:
    def notes(table: _Table, slot: int) -> Iterator[int]:
        return (note.vector(0)[1] + note.vector(1)[1] for note in table.tables(slot))

    yield from notes(message, _MESSAGE_NOTES)
    if message.number(_KIND, "B") == _SCHEMA:
        yield from notes(message.table(_HEADER), _SCHEMA_NOTES)
        levels = [message.table(_HEADER).tables(_FIELDS)]
        while levels:
            for field in levels.pop():
                zoned = field.number(_TYPE_KIND, "B") == _TIMESTAMP
                yield field.vector(_NAME)[1] + (field.table(_TYPE).vector(_TIME_ZONE)[1] if zoned else 0)
                yield from notes(field, _FIELD_NOTES)
                levels.append(field.tables(_CHILDREN))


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
