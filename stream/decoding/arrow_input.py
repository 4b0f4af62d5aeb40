"""Reads farms' Arrow data into plain columns of known fields, within a limit on what it may unpack to."""

import struct
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hearthcast.schemas.events import DECK, HAND_CARD, HERO, MINION, RESULT, STATE, STATS, TYPE
from hearthcast.schemas.fields import Kind, ListOf, Record, arrow_type
from hearthcast.schemas.limits import MAX_LIST_ITEMS, MAX_UNPACKED_BYTES
from hearthcast.schemas.outputs import Reason
from hearthcast.stream.decoding.arrow_sizes import children, shared_size, spelt_size, stream_sizes, view_lengths
from hearthcast.stream.decoding.rejects import Fault

_STREAM, _FILE = b"\xff\xff\xff\xff", b"ARROW1"
_ALSO_FLAT = {one.id for one in (pa.null(), pa.string(), pa.large_string(), pa.string_view())}
_ITEM_BYTES = 64
"""What a card costs once it has all its columns, however few it came with."""
_READS_PER_BYTE = 16
"""Reading a byte again costs far less than holding it."""
_ANY_EVENT = Record(
    "event", (TYPE, *STATE.fields, *(replace(field, required=False) for field in (*RESULT.fields, *DECK.fields)))
)
_PLAIN = {record: arrow_type(record) for record in (HERO, STATS, MINION, HAND_CARD)}
"""These hold no list, so as we define them they need no unpacking."""
_SIDES = {field.kind: arrow_type(field.kind) for field in STATE.fields if isinstance(field.kind, Record)}
"""Nor do these, unless a list is too long."""
_OF_A_STATE = {TYPE.name, *STATE.schema.names}


class Rows(NamedTuple):
    """Columns, with their message and the number of their first record."""

    table: pa.RecordBatch
    message: int
    first: int


def is_arrow(message: bytes) -> bool:
    return message.startswith((_STREAM, _FILE))


def read_message(message: bytes, number: int, most_records: int) -> tuple[list[Rows], int]:
    """Its rows, and how many bytes they take. Reading stops once there are too many."""
    if message.startswith(_FILE):
        raise Fault(Reason.MALFORMED, "an Arrow IPC file: send the IPC stream format")
    parts, first, source = [], 1, pa.BufferReader(message)
    unpacker = Unpacker(MAX_UNPACKED_BYTES)
    try:
        for size in stream_sizes(message):
            unpacker.spend(size)
        while source.tell() < len(message):
            for table in pa.ipc.open_stream(source, options=pa.ipc.IpcReadOptions(use_threads=False)):
                if table.num_rows:
                    parts.append(Rows(unpacker.plain(table), number, first))
                    first += len(table)
                if first > most_records + 1:
                    return parts, unpacker.spent
    except struct.error:
        raise Fault(Reason.MALFORMED, "not a valid Arrow IPC stream: it is cut short or damaged") from None
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Fault(Reason.MALFORMED, f"not a valid Arrow IPC stream: {error}") from None
    return parts, unpacker.spent


class Unpacker:
    """Drops unknown fields, and spells out dictionaries and views, which cannot be freely cut and joined."""

    def __init__(self, limit: int) -> None:
        self._limit, self.spent = limit, 0

    def spend(self, size: int) -> None:
        self.spent += size
        if self.spent > self._limit:
            raise Fault(Reason.TOO_LARGE, f"the Arrow data unpacks to over {self._limit >> 20:,} MiB")

    def plain(self, table: pa.RecordBatch) -> pa.RecordBatch:
        table.validate()
        self.spend(len(table) * _ITEM_BYTES)
        for column in table.columns:
            if column.type not in _SIDES.values() and (
                "dictionary<" in (spelt := str(column.type)) or "_view" in spelt
            ):
                self.spend(shared_size(column) // _READS_PER_BYTE)
        table.validate(full=True)
        columns, names = self._members(_ANY_EVENT, table.schema.names, table.columns)
        if not columns:
            found = ", ".join(table.schema.names)[:200] or "none"
            raise Fault(Reason.MISSING_FIELD, f"no column is a field of an event; the columns are {found}")
        return pa.RecordBatch.from_arrays(columns, names)

    def _members(self, record: Record, names: list[str], columns: list[pa.Array]) -> tuple[list[pa.Array], list[str]]:
        kinds = {field.name: field.kind for field in record.fields}
        lowered = [name.lower() for name in names]
        if lowered != names and any(one.required and one.name in {*lowered} - {*names} for one in record.fields):
            names = lowered
        known: dict[str, pa.Array] = {}
        for name, column in zip(names, columns, strict=True):
            if name in known:
                raise Fault(Reason.MALFORMED, "is given twice", name)
            if name not in kinds:
                continue
            try:
                known[name] = self._column(kinds[name], column, name)
            except Fault as fault:
                # To a state, that is an unknown field.
                if not (fault.reason is Reason.WRONG_TYPE and record is _ANY_EVENT and name not in _OF_A_STATE):
                    raise
        return list(known.values()), list(known)

    def _column(self, kind: Kind, values: pa.Array, name: str) -> pa.Array:
        found = values.type
        if pa.types.is_timestamp(found):
            return pc.cast(values, options=pc.CastOptions(pa.timestamp("us"), allow_time_truncate=True))
        if _is_flat(found):
            if isinstance(values, pa.StringViewArray):
                self.spend(int(view_lengths(values).sum()))
            return values.cast(pa.string()) if isinstance(values, pa.StringViewArray | pa.LargeStringArray) else values
        if isinstance(values, pa.StructArray) and isinstance(kind, Record):
            if (kind in _PLAIN and found == _PLAIN[kind]) or (found == _SIDES.get(kind) and _lists_fit(values)):
                return values
            # `flatten` aborts the process if a struct has both nulls and a union.
            columns, names = self._members(kind, found.names, children(values))
            if not columns:
                columns, names = [pa.nulls(len(values))], [kind.fields[0].name]
            return pa.StructArray.from_arrays(columns, names, mask=values.is_null() if values.null_count else None)
        if isinstance(found, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and isinstance(kind, ListOf):
            return self._lists(kind, values, name)
        if isinstance(values, pa.DictionaryArray) and _is_flat(found.value_type):
            return self._picked(self._column(kind, values.dictionary, name), values.indices)
        if isinstance(values, pa.RunEndEncodedArray) and _is_flat(found.value_type):
            runs = values.run_ends.to_numpy().searchsorted(values.offset + np.arange(len(values)), "right")
            return self._picked(self._column(kind, values.values, name), runs)
        if values.null_count == len(values):
            return pa.nulls(len(values))
        if not _is_simple(found):
            raise Fault(Reason.WRONG_TYPE, f"has a type that cannot be read: {str(found)[:100]}", name)
        # No state has a field of this type, but its rejects must be written out.
        self.spend(spelt_size(values))
        return values

    def _lists(self, kind: ListOf, values: pa.Array, name: str) -> pa.ListArray:
        lengths = values.value_lengths()
        counts = (lengths.fill_null(0) if values.null_count else lengths).to_numpy()
        offsets = np.append(0, np.cumsum(counts))
        self.spend(int(offsets[-1]) * _ITEM_BYTES)
        items = self._column(kind.item, values.flatten(), name)
        if counts.max(initial=0) > MAX_LIST_ITEMS:
            # One item too many is enough to be refused, and the reject need not spell out the rest.
            items = items.filter(np.arange(len(items)) - np.repeat(offsets[:-1], counts) <= MAX_LIST_ITEMS)
            offsets = np.append(0, np.cumsum(np.minimum(counts, MAX_LIST_ITEMS + 1)))
        absent = values.is_null() if values.null_count else None
        return pa.ListArray.from_arrays(offsets.astype(np.int32), items, mask=absent)

    def _picked(self, entries: pa.Array, places: Any) -> pa.Array:
        if pa.types.is_string(entries.type):
            self.spend(pc.sum(pc.binary_length(entries).take(places)).as_py() or 0)
        return entries.take(places)


def _lists_fit(side: pa.StructArray) -> bool:
    lists = [child for child in children(side) if isinstance(child, pa.ListArray)]
    return all(np.diff(one.offsets.to_numpy()).max(initial=0) <= MAX_LIST_ITEMS for one in lists)


def _is_flat(found: pa.DataType) -> bool:
    return bool(pa.types.is_primitive(found)) or found.id in _ALSO_FLAT


def _is_simple(found: pa.DataType) -> bool:
    """Whether it can be cut and joined, and no two of its values share their bytes."""
    if isinstance(found, pa.StructType | pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return all(_is_simple(found.field(at).type) for at in range(found.num_fields))
    others = (pa.types.is_decimal, pa.types.is_binary, pa.types.is_fixed_size_binary)
    return (_is_flat(found) and found != pa.string_view()) or found == pa.uuid() or any(one(found) for one in others)
