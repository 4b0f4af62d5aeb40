"""Reads farms' Arrow data into plain columns of known fields, within a limit on what it may unpack to."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hearthcast.schemas.events import EVENTS, TYPE
from hearthcast.schemas.fields import Kind, ListOf, Record
from hearthcast.schemas.outputs import Reason
from hearthcast.stream.decoding.rejects import Fault

MAX_ARROW_BYTES = 64 * 2**20

_STREAM, _FILE = b"\xff\xff\xff\xff", b"ARROW1"
_ZSTD_MAGIC, _LZ4_MAGIC = 0xFD2FB528, 0x184D2204
_ITEM_BYTES = 64
"""What a card costs once it has all its columns, however few it came with."""
_ANY_EVENT = Record("event", (TYPE, *(field for event in EVENTS.values() for field in event.fields)))


class Rows(NamedTuple):
    """Columns, with their message and the number of their first record."""

    table: pa.RecordBatch
    message: int
    first: int


def is_arrow(message: bytes) -> bool:
    return message.startswith((_STREAM, _FILE))


def read_message(message: bytes, number: int) -> tuple[list[Rows], int]:
    """Its rows, and how many bytes they take."""
    if message.startswith(_FILE):
        raise Fault(Reason.MALFORMED, "an Arrow IPC file: send the IPC stream format")
    parts, first, source = [], 1, pa.BufferReader(message)
    unpacker = Unpacker(MAX_ARROW_BYTES)
    unpacker.spend(max(len(message), _decompressed_size(message)))
    try:
        while source.tell() < len(message):
            for table in pa.ipc.open_stream(source, options=pa.ipc.IpcReadOptions(use_threads=False)):
                if len(table):
                    parts.append(Rows(unpacker.plain(table), number, first))
                    first += len(table)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Fault(Reason.MALFORMED, f"not a valid Arrow IPC stream: {error}") from None
    return parts, unpacker.spent


def _decompressed_size(message: bytes) -> int:
    """Arrow would allocate it unasked. A compressed buffer is its size, in 8 bytes, and then a frame."""
    words = np.frombuffer(message, "<u8", len(message) // 8)
    magic = words[1:].astype(np.uint32)
    sizes = words[:-1][(magic == _ZSTD_MAGIC) | (magic == _LZ4_MAGIC)]
    return int(sizes[sizes < 2**44].sum())


class Unpacker:
    """Drops unknown fields, and spells out dictionaries and views, which cannot be freely cut and joined."""

    def __init__(self, limit: int) -> None:
        self._limit, self.spent = limit, 0

    def spend(self, size: int) -> None:
        self.spent += size
        if self.spent > self._limit:
            raise Fault(Reason.TOO_LARGE, f"the Arrow data unpacks to over {self._limit >> 20:,} MiB")

    def plain(self, table: pa.RecordBatch) -> pa.RecordBatch:
        self.spend(len(table) * _ITEM_BYTES)
        table.validate(full=True)
        columns, names = self._members(_ANY_EVENT, table.schema.names, table.columns, len(table))
        return pa.RecordBatch.from_arrays(columns, names)

    def _members(
        self, record: Record, names: list[str], columns: list[pa.Array], rows: int
    ) -> tuple[list[pa.Array], list[str]]:
        kinds = {field.name: field.kind for field in record.fields}
        known = [(name, column) for name, column in zip(names, columns, strict=True) if name in kinds]
        known = known or [(record.fields[0].name, pa.nulls(rows))]
        return [self._column(kinds[name], column) for name, column in known], [name for name, _ in known]

    def _column(self, kind: Kind, values: pa.Array) -> pa.Array:
        found = values.type
        if isinstance(values, pa.StructArray) and isinstance(kind, Record):
            columns, names = self._members(kind, found.names, values.flatten(), len(values))
            return pa.StructArray.from_arrays(columns, names, mask=values.is_null() if values.null_count else None)
        if isinstance(found, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and isinstance(kind, ListOf):
            lengths = values.value_lengths()
            offsets = np.append(0, np.cumsum((lengths.fill_null(0) if values.null_count else lengths).to_numpy()))
            self.spend(int(offsets[-1]) * _ITEM_BYTES)
            items = self._column(kind.item, values.flatten())
            absent = values.is_null() if values.null_count else None
            return pa.ListArray.from_arrays(offsets.astype(np.int32), items, mask=absent)
        if isinstance(values, pa.DictionaryArray) and not found.value_type.num_fields:
            entries = self._column(kind, values.dictionary)
            if pa.types.is_string(entries.type) or pa.types.is_binary(entries.type):
                self.spend(pc.sum(pc.binary_length(entries).take(values.indices)).as_py() or 0)
            return entries.take(values.indices)
        if isinstance(values, pa.StringViewArray) and len(values):
            lengths = np.frombuffer(values.buffers()[1], "<u4", 4 * len(values), 16 * values.offset)[::4]
            self.spend(int(lengths[values.is_valid().to_numpy(zero_copy_only=False)].sum()))
        if isinstance(values, pa.StringViewArray | pa.LargeStringArray):
            return values.cast(pa.string())
        if isinstance(found, pa.TimestampType):
            return pc.cast(values, options=pc.CastOptions(pa.timestamp("us"), allow_time_truncate=True))
        return values
