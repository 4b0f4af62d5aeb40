"""Checks columns against an event's definition, and gives them its exact types and defaults.

Every record passes through here, unless it is JSON that was seen to be sound as it was read. Nothing is done for each
row until a column is found to hold a fault.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hearthcast.schemas.fields import (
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
from hearthcast.schemas.limits import MAX_LIST_ITEMS, MAX_TEXT_BYTES, YEARS
from hearthcast.schemas.outputs import Reason
from hearthcast.stream.decoding.loose import EXPECTED, respell
from hearthcast.stream.decoding.rejects import Fault

_arrow_type = cache(arrow_type)
_ANY_VALUE = (Flag(), Integer())
_FIRST_TIME, _END_OF_TIME = np.array([str(YEARS.start), str(YEARS.stop)], "datetime64[us]").astype(np.int64)
_NO_STRING = pa.scalar(None, pa.string())


def conform(event: Record, rows: pa.StructArray) -> tuple[pa.RecordBatch, dict[int, Fault]]:
    """The rows in the event's schema, and the first fault of each row that has any."""
    check = _Check()
    return pa.RecordBatch.from_struct_array(check.column(event, rows, _Locate())), check.faults


@cache
def _word_set(words: tuple[str, ...]) -> pa.StringArray:
    return pa.array(words, pa.string())


def _lengths(strings: pa.StringArray) -> NDArray[np.int32]:
    offsets = np.frombuffer(strings.buffers()[1], np.int32, len(strings) + 1, strings.offset * 4)
    return offsets[1:] - offsets[:-1]


def _trues(flags: pa.BooleanArray) -> NDArray[Any]:
    return pc.indices_nonzero(flags).to_numpy()  # type: ignore[no-any-return]


class _Locate(NamedTuple):
    """Leads from places in a column to the rows of their records, and to the paths of their fields."""

    path: str = ""
    """With `{}` for the place in its list."""
    offsets: NDArray[np.int32] | None = None
    """Of that list. No event has one list within another."""

    def member(self, name: str) -> "_Locate":
        return _Locate(f"{self.path}.{name}" if self.path else name, self.offsets)

    def firsts(self, places: NDArray[Any]) -> Iterator[tuple[int, int]]:
        """Each row that has any of the places, with the place in its list of the first."""
        if self.offsets is None:
            return ((row, 0) for row in places.tolist())
        places = places.astype(np.int64)
        rows, firsts = np.unique(self.offsets.searchsorted(places, "right") - 1, return_index=True)
        return zip(rows.tolist(), (places[firsts] - self.offsets[rows]).tolist(), strict=True)


class _Check:
    def __init__(self) -> None:
        self.faults: dict[int, Fault] = {}

    def refuse(self, places: NDArray[Any], locate: _Locate, reason: Reason, problem: str) -> None:
        for row, item in locate.firsts(places) if len(places) else ():
            if row not in self.faults:
                self.faults[row] = Fault(reason, problem, locate.path.format(item))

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
                # A larger float stands for several ids.
                exact = 2 ** (np.finfo(found.to_pandas_dtype()).nmant + 1) - 1
                return self.whole(values, Integer(-exact, exact), locate).cast(wanted)
            case Integer() if pa.types.is_integer(found) or pa.types.is_floating(found):
                return self.whole(values, kind, locate)
            case Flag() if pa.types.is_integer(found) or pa.types.is_floating(found):
                return self.whole(values, Integer(0, 1), locate).cast(wanted)
            case Integer(0, 1) if pa.types.is_boolean(found):
                return values.cast(wanted)
            case Time() if pa.types.is_string(found):
                return self.column(kind, self.times(values, locate), locate)
            case Time() if found == wanted:
                times = values.cast(pa.int64()).fill_null(0).to_numpy()
                outside = np.flatnonzero((times < _FIRST_TIME) | (times >= _END_OF_TIME))
                self.refuse(outside, locate, Reason.BAD_VALUE, f"must be from {YEARS[0]} to {YEARS[-1]}")
                return values
            case _ if found == wanted:
                return values
        problem = f"must be {EXPECTED[type(kind)]}, not {str(found)[:60]}"
        self.refuse(_trues(values.is_valid()), locate, Reason.WRONG_TYPE, problem)
        return pa.nulls(len(values), wanted)

    def record(self, record: Record, values: pa.StructArray, locate: _Locate) -> pa.StructArray:
        given = dict(zip(values.type.names, values.flatten(), strict=True))
        columns: dict[str, pa.Array] = {}
        of_type = cache(lambda words: pc.is_in(columns["type"], _word_set(words)))
        for field in record.fields:
            within = locate.member(field.name)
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
        within = _Locate(locate.path + "[{}]", offsets)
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

    def times(self, texts: pa.StringArray, locate: _Locate) -> pa.TimestampArray:
        times: list[Any] = [None] * len(texts)
        for place, text in enumerate(texts.to_pylist()):
            try:
                times[place] = respell(Time(), text)
            except Fault as fault:
                self.refuse(np.array([place]), locate, fault.reason, fault.problem)
        return pa.array(times, _arrow_type(Time()))

    def whole(self, values: pa.Array, kind: Integer, locate: _Locate) -> pa.Array:
        numbers = values.to_numpy(zero_copy_only=False).astype(np.float64)
        outside = (numbers < kind.low) | (numbers > kind.high)
        if pa.types.is_floating(values.type):
            fractions = np.flatnonzero(np.nan_to_num(numbers) % 1)
            self.refuse(fractions, locate, Reason.WRONG_TYPE, "must be a whole number")
            # Tables from pandas write a missing whole number as NaN.
            values = pa.array(numbers, mask=np.isnan(numbers) | outside)
        self.refuse(np.flatnonzero(outside), locate, Reason.BAD_VALUE, f"must be from {kind.low} to {kind.high}")
        return values.cast(_arrow_type(kind), safe=False)
