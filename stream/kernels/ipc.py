"""The metadata of Arrow's IPC messages, which pyarrow does not show."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The slots of the tables in the format's Message.fbs and Schema.fbs, and the members of their unions.
KIND, HEADER, BODY_LENGTH, MESSAGE_NOTES = 1, 2, 3, 4
SCHEMA, DICTIONARY_BATCH, RECORD_BATCH = 1, 2, 3
FIELDS, SCHEMA_NOTES = 1, 2
NAME, TYPE_KIND, TYPE, CHILDREN, FIELD_NOTES = 0, 2, 3, 5, 6
TIMESTAMP, TIME_ZONE = 10, 1
ID, DATA, IS_DELTA = 0, 1, 2
LENGTH, NODES, BUFFERS, COMPRESSION, VARIADIC_COUNTS = range(5)


class Table(NamedTuple):
    """A FlatBuffers table. Reading outside the data raises `struct.error` or `ValueError`."""

    data: bytes
    at: int

    def _read(self, form: str, at: int) -> int:
        if at < 0:
            raise ValueError("an offset leads outside the metadata")
        return int(struct.unpack_from(form, self.data, at)[0])

    def place(self, slot: int) -> int:
        """Zero for an absent member."""
        slots = self.at - self._read("<i", self.at)
        offset = self._read("<H", slots + 4 + 2 * slot) if 4 + 2 * slot < self._read("<H", slots) else 0
        return offset and self.at + offset

    def follow(self, place: int) -> "Table":
        return Table(self.data, place + self._read("<I", place))

    def has(self, slot: int) -> bool:
        return bool(self.place(slot))

    def number(self, slot: int, form: str) -> int:
        return self._read(form, place) if (place := self.place(slot)) else 0

    def table(self, slot: int) -> "Table":
        if not (place := self.place(slot)):
            raise ValueError("a part of the metadata is missing")
        return self.follow(place)

    def vector(self, slot: int) -> tuple[int, int]:
        """Its start and its length. A string is a vector too."""
        if not (place := self.place(slot)):
            return 0, 0
        at = self.follow(place).at
        return at + 4, self._read("<I", at)

    def tables(self, slot: int) -> Iterator["Table"]:
        start, count = self.vector(slot)
        return map(self.follow, range(start, start + 4 * count, 4))

    def longs(self, slot: int, each: int = 1) -> NDArray[np.int64]:
        start, count = self.vector(slot)
        return np.frombuffer(self.data, "<i8", each * count, start)
