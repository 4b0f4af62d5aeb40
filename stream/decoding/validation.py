"""Checks columns against an event's definition, and gives them its exact types and defaults.

Every record passes through here, whether it came as JSON, Arrow or Parquet. Nothing is done for each
row until a column is found to hold a fault.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hearthcast.schemas.fields import (
    MAX_LIST_ITEMS,
    MAX_TEXT_BYTES,
    Choice,
    Field,
    Flag,
    Id,
    Integer,
    Kind,
    ListOf,
    Record,
    Text,
    Time,
    arrow_type,
)
from hearthcast.schemas.outputs import Reason
from hearthcast.stream.decoding.loose import EXPECTED
from hearthcast.stream.decoding.rejects import Fault

_Locate = Callable[[int], tuple[int, str]]
"""From a place in a column to the row of its record, and the path of its field."""

_arrow_type = cache(arrow_type)
_ANY_VALUE = (Flag(), Integer())
_YEAR_9999 = np.datetime64("9999-01-01", "us").astype(np.int64)
_NO_STRING = pa.scalar(None, pa.string())


def conform(event: Record, rows: pa.StructArray) -> tuple[pa.RecordBatch, dict[int, Fault]]:
    """The rows in the event's schema, and the first fault of each row that has any."""
    check = _Check()
    return pa.RecordBatch.from_struct_array(check.column(event, rows, lambda row: (row, ""))), check.faults


@cache
def _word_set(words: tuple[str, ...]) -> pa.StringArray:
    return pa.array(words, pa.string())


def _lengths(strings: pa.StringArray) -> NDArray[np.int32]:
    offsets = np.frombuffer(strings.buffers()[1], np.int32, len(strings) + 1, strings.offset * 4)
    return offsets[1:] - offsets[:-1]


def _trues(flags: pa.BooleanArray) -> NDArray[Any]:
    return pc.indices_nonzero(flags).to_numpy()  # type: ignore[no-any-return]


class _Check:
    def __init__(self) -> None:
        self.faults: dict[int, Fault] = {}

    def refuse(self, places: NDArray[Any], locate: _Locate, reason: Reason, problem: str) -> None:
        for place in places.tolist():
            row, path = locate(place)
            if row not in self.faults:
                self.faults[row] = Fault(reason, problem, path)

    def column(self, kind: Kind, values: pa.Array, locate: _Locate) -> pa.Array:
        found, wanted = values.type, _arrow_type(kind)
        if found == wanted and kind in _ANY_VALUE:
            return values
        if values.null_count == len(values):
            return pa.nulls(len(values), wanted)
        match kind:
            case Record() if isinstance(found, pa.StructType):
                return self.record(kind, values, locate)
            case ListOf() if isinstance(found, pa.ListType):
                return self.list_of(kind, values, locate)
            case Text() | Id() | Choice() if found == wanted:
                values = self.text(values, locate)
                return self.choice(kind, values, locate) if isinstance(kind, Choice) else values
            case Id() if pa.types.is_integer(found):
                return values.cast(wanted)
            case Id() if pa.types.is_floating(found):
                return self.whole(values, Integer(-(2**53), 2**53), locate).cast(wanted)
            case Integer() if pa.types.is_integer(found) or pa.types.is_floating(found):
                return self.whole(values, kind, locate)
            case Flag() if pa.types.is_integer(found) or pa.types.is_floating(found):
                return self.whole(values, Integer(0, 1), locate).cast(wanted)
            case Integer(0, 1) if pa.types.is_boolean(found):
                return values.cast(wanted)
            case Time() if found == wanted:
                times = values.cast(pa.int64()).fill_null(0).to_numpy()
                outside = np.flatnonzero((times < 0) | (times >= _YEAR_9999))
                self.refuse(outside, locate, Reason.BAD_VALUE, "must be from 1970 to 9998")
                return values
            case _ if found == wanted:
                return values
        problem = f"must be {EXPECTED[type(kind)]}, not {str(found)[:60]}"
        self.refuse(_trues(values.is_valid()), locate, Reason.WRONG_TYPE, problem)
        return pa.nulls(len(values), wanted)

    def record(self, record: Record, values: pa.StructArray, locate: _Locate) -> pa.StructArray:
        names = values.type.names
        given = dict(zip(names, values.flatten(), strict=True))
        columns: dict[str, pa.Array] = {}
        of_type = cache(lambda words: pc.is_in(columns["type"], _word_set(words)))
        for field in record.fields:
            within = _member(locate, field.name)
            if len(given) < len(names) and names.count(field.name) > 1:
                self.refuse(np.arange(len(values)), within, Reason.MALFORMED, "is given twice")
            column = given[field.name] if field.name in given else pa.nulls(len(values))
            column = self.column(field.kind, column, within)
            if column.null_count:
                column = self.fill(field, column, values, of_type, within)
            columns[field.name] = column
        absent = values.is_null() if values.null_count else None
        return pa.StructArray.from_arrays(columns.values(), type=_arrow_type(record), mask=absent)

    def fill(
        self,
        field: Field,
        column: pa.Array,
        parent: pa.Array,
        of_type: Callable[..., pa.Array],
        locate: _Locate,
    ) -> pa.Array:
        if field.required or field.required_for:
            missing = pc.and_(column.is_null(), parent.is_valid() if field.required else of_type(field.required_for))
            if missing.true_count:
                self.refuse(_trues(missing), locate, Reason.MISSING_FIELD, "is missing")
        return column if field.default is None else column.fill_null(field.default)

    def list_of(self, kind: ListOf, values: pa.Array, locate: _Locate) -> pa.ListArray:
        lengths = values.value_lengths()
        counts = (lengths.fill_null(0) if lengths.null_count else lengths).to_numpy()
        if counts.max() > MAX_LIST_ITEMS:
            long = counts > MAX_LIST_ITEMS
            self.refuse(np.flatnonzero(long), locate, Reason.TOO_LARGE, f"has over {MAX_LIST_ITEMS} items")
            return self.column(kind, values.take(pa.array(np.arange(len(values)), mask=long)), locate)
        offsets = np.zeros(len(values) + 1, np.int32)
        np.cumsum(counts, out=offsets[1:])

        def within(place: int) -> tuple[int, str]:
            owner = int(offsets.searchsorted(place, "right")) - 1
            row, path = locate(owner)
            return row, f"{path}[{place - offsets[owner]}]"

        items = self.column(kind.item, values.flatten(), within)
        if items.null_count:
            self.refuse(_trues(items.is_null()), within, Reason.WRONG_TYPE, "must be an object, not null")
        return pa.ListArray.from_arrays(offsets, items, mask=values.is_null() if values.null_count else None)

    def text(self, values: pa.StringArray, locate: _Locate) -> pa.StringArray:
        lengths = _lengths(values)
        if lengths.max() > MAX_TEXT_BYTES:
            long = np.flatnonzero(lengths > MAX_TEXT_BYTES)
            self.refuse(long, locate, Reason.TOO_LARGE, f"is over {MAX_TEXT_BYTES} bytes")
        return values if lengths.all() else pc.if_else(lengths == 0, _NO_STRING, values)

    def choice(self, kind: Choice, values: pa.StringArray, locate: _Locate) -> pa.StringArray:
        values = pc.ascii_trim_whitespace(values)
        values = pc.ascii_upper(values) if kind.words[0].isupper() else pc.ascii_lower(values)
        if not kind.open:
            other = pc.and_not(values.is_valid(), pc.is_in(values, _word_set(kind.words)))
            self.refuse(_trues(other), locate, Reason.BAD_VALUE, f"must be one of {', '.join(kind.words)}")
        return values

    def whole(self, values: pa.Array, kind: Integer, locate: _Locate) -> pa.Array:
        numbers = values.to_numpy(zero_copy_only=False).astype(np.float64)
        outside = (numbers < kind.low) | (numbers > kind.high)
        if pa.types.is_floating(values.type):
            fractions = np.flatnonzero(numbers > np.floor(numbers))
            self.refuse(fractions, locate, Reason.WRONG_TYPE, "must be a whole number")
            # Tables from pandas write a missing whole number as NaN.
            values = pa.array(numbers, mask=np.isnan(numbers) | outside)
        self.refuse(np.flatnonzero(outside), locate, Reason.BAD_VALUE, f"must be from {kind.low} to {kind.high}")
        return values.cast(_arrow_type(kind), safe=False)


def _member(locate: _Locate, name: str) -> _Locate:
    def within(place: int) -> tuple[int, str]:
        row, path = locate(place)
        return row, f"{path}.{name}" if path else name

    return within
