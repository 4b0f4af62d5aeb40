"""The fast way from JSON to columns, for records in the plain spelling: Arrow's reader, many at once.

That reader wants one type for each column, and one record that differs fails the whole read. When
that happens, a quick type check of each record says which ones to read again together.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.json

from hearthcast.schemas.fields import Flag, Id, Integer, Kind, ListOf, Record, Time, arrow_type
from hearthcast.stream.decoding.bounds import within_bounds
from hearthcast.stream.decoding.framing import Records

_CHUNK = 1024
"""Records in one read: enough to hide the reader's start-up, and the most that a bad record delays."""
_MAX_SPELLINGS = 8
_SMALLEST_RETRY = 8

_Spelling = frozenset[str]
"""The names of the id fields that a farm writes as numbers."""
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def read_plain(records: Records, event: Record) -> Iterator[tuple[Records, pa.Table | None]]:
    """Split records into groups, each with its columns, or with None if it is not plainly spelt."""
    safe = records.closed & within_bounds(records)
    if not safe.all():
        yield records[~safe], None
        records = records[safe]
    for start in range(0, len(records), _CHUNK):
        yield from _read_chunk(records[start : start + _CHUNK], event)


def _read_chunk(records: Records, event: Record) -> Iterator[tuple[Records, pa.Table | None]]:
    for attempt in range(_MAX_SPELLINGS):
        first, spelling = _first_spelling(records, event)
        if first:
            yield records[:first], None
            records = records[first:]
        if not len(records):
            return
        if attempt == 0 and (table := _read(records, event, spelling)) is not None:
            yield records, table
            return
        fits = np.array([_fits(records.payload(row), event, spelling) for row in range(len(records))])
        yield from _read_by_halves(records[fits], event, spelling)
        records = records[~fits]
    yield records, None


def _read_by_halves(records: Records, event: Record, spelling: _Spelling) -> Iterator[tuple[Records, pa.Table | None]]:
    """Close in on the rare faults that the type check lets through, such as a key given twice."""
    table = _read(records, event, spelling)
    if table is not None or len(records) <= _SMALLEST_RETRY:
        yield records, table
    else:
        yield from _read_by_halves(records[: len(records) // 2], event, spelling)
        yield from _read_by_halves(records[len(records) // 2 :], event, spelling)


def _read(records: Records, event: Record, spelling: _Spelling) -> pa.Table | None:
    text = records.joined()
    options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1)
    try:
        table = pyarrow.json.read_json(pa.BufferReader(text.data), options, _parse_options(event, spelling))
    except pa.ArrowInvalid:
        return None
    # Each record is in braces and ends a line, so none gives fewer rows than one.
    return table if len(table) == len(records) else None


@cache
def _parse_options(event: Record, spelling: _Spelling) -> pyarrow.json.ParseOptions:
    schema = pa.schema(arrow_type(event, spelling))
    return pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")


def _first_spelling(records: Records, event: Record) -> tuple[int, _Spelling]:
    """The first plain record, and how it writes its ids. The next one may show those that it lacks."""
    for row in range(len(records)):
        numeric: dict[str, bool] = {}
        if not _note_ids(records.payload(row), event, numeric):
            continue
        if row + 1 < len(records):
            _note_ids(records.payload(row + 1), event, numeric)
        spelling = frozenset(name for name, is_number in numeric.items() if is_number)
        if _fits(records.payload(row), event, spelling):
            return row, spelling
    return len(records), frozenset()


def _note_ids(payload: bytes, event: Record, numeric: dict[str, bool]) -> bool:
    try:
        pending = [(event, _checker(event, None).decode(payload))]
    except _UNREADABLE:
        return False
    for record, value in pending:
        for field in record.fields:
            if (member := getattr(value, field.name)) is None:
                continue
            if isinstance(field.kind, Id):
                numeric.setdefault(field.name, isinstance(member, int))
            elif isinstance(field.kind, Record):
                pending.append((field.kind, member))
            elif isinstance(field.kind, ListOf) and member:
                pending.append((field.kind.item, member[0]))
    return True


def _fits(payload: bytes, event: Record, spelling: _Spelling) -> bool:
    try:
        _checker(event, spelling).decode(payload)
    except _UNREADABLE:
        return False
    return True


@cache
def _checker(event: Record, spelling: _Spelling | None) -> "msgspec.json.Decoder[Any]":
    """A decoder that takes only one spelling; or, given None, ids of either type."""

    def python_type(kind: Kind, name: str) -> Any:
        match kind:
            case Record():
                members = [(field.name, python_type(field.kind, field.name) | None, None) for field in kind.fields]
                return msgspec.defstruct("Checked", members, gc=False)
            case ListOf():
                return list[python_type(kind.item, name)]  # type: ignore[misc]
            case Integer():
                return _bounded(32)
            case Id():
                return _bounded(64) | str if spelling is None else _bounded(64) if name in spelling else str
            case Time():
                return datetime
            case _:
                return bool if isinstance(kind, Flag) else str

    return msgspec.json.Decoder(python_type(event, ""))


def _bounded(bits: int) -> Any:
    return Annotated[int, msgspec.Meta(ge=-(2 ** (bits - 1)), le=2 ** (bits - 1) - 1)]
