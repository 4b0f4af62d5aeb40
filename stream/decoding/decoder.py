"""Decodes a batch: each of its records ends up in exactly one of states, results, decks and rejects."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hearthcast.schemas.decks import CLASSES, class_named, parse_code
from hearthcast.schemas.events import DECK, EVENTS, RESULT, STATE, TYPE
from hearthcast.schemas.fields import Record, arrow_type
from hearthcast.schemas.outputs import Reason
from hearthcast.stream.decoding import loose
from hearthcast.stream.decoding.arrow_input import Rows
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.decoding.framing import Records
from hearthcast.stream.decoding.plain import Chunk, read_plain
from hearthcast.stream.decoding.rejects import REJECTS, Fault, Reject
from hearthcast.stream.decoding.validation import conform
from hearthcast.stream.kernels.flat import Flat

PLACE = ("message", "record")
"""The columns that say where an event was read: its message from 0, and its record in that from 1."""

_TYPED_STATE = Record("state", (*STATE.fields, TYPE))
_PLACE_FIELDS = [pa.field(name, pa.int64()) for name in PLACE]
_NONE = {event: pa.schema([*event.schema, *_PLACE_FIELDS]).empty_table() for event in EVENTS.values()}
_NO_REJECTS = REJECTS.empty_table()
_CAPITAL_IN_A_NAME = re.compile(rb'"[a-z_]*[A-Z]\w*"\s*:')
_STATE_WORD = pa.scalar("state", pa.string())


@dataclass(frozen=True)
class Events:
    """Tables in the order of the input. All but `rejects` have their event's schema, and `PLACE`."""

    held_states: pa.Table | Chunk
    """A chunk if they came from the parser in one piece. To make its table takes longer than to score a state."""
    results: pa.Table
    decks: pa.Table
    rejects: pa.Table

    @cached_property
    def states(self) -> pa.Table:
        held = self.held_states
        return pa.Table.from_batches([_batch_of(held)]) if isinstance(held, Chunk) else held

    @property
    def flat_states(self) -> Flat | None:
        return self.held_states.flat if isinstance(self.held_states, Chunk) else None

    @property
    def state_count(self) -> int:
        return len(self.held_states.plain if isinstance(self.held_states, Chunk) else self.held_states)


def decode(batch: Batch) -> Events:
    decoding = _Decoding(list(batch.rejects))
    decoding.add_json(batch.json)
    decoding.retry_in_lower_case()
    for _, parts in groupby(batch.arrow, lambda part: part.table.schema):
        decoding.add_arrow(list(parts))
    return decoding.finish()


@dataclass(frozen=True)
class _Source:
    """Rows of message, record and line (0 for none), and a way to each row's bytes."""

    places: NDArray[np.int64]
    payload: Callable[[int], bytes]

    def reject(self, row: int, fault: Fault, event: str | None) -> Reject:
        message, record, line = self.places[row].tolist()
        return Reject.of(fault, self.payload(row), message, record, line or None, event)

    def take(self, rows: NDArray[Any]) -> "_Source":
        return _Source(self.places[rows], lambda row: self.payload(rows[row]))


class _Decoding:
    def __init__(self, rejects: list[Reject]) -> None:
        self.rejects = rejects
        self.tables: dict[Record, list[pa.RecordBatch]] = defaultdict(list)
        self.sound: dict[Record, list[Chunk]] = defaultdict(list)

    def add_json(self, records: Records) -> None:
        """Records are read as states; those that are not, as results; and the rest, one by one."""
        for event in (STATE, RESULT):
            odd = []
            for chunk in read_plain(records, event):
                if not chunk.sound:
                    source = _Source(chunk.plain.places, chunk.plain.payload)
                    self.add_columns(event, chunk.flat.batch().to_struct_array(), source)
                elif len(chunk.plain):
                    self.sound[event].append(chunk)
                odd += [chunk.odd.spans] if len(chunk.odd) else []
            if not odd:
                return
            records = Records(records.text, np.concatenate(odd))
        self.add_loose(_Source(records.places, records.payload))

    def retry_in_lower_case(self) -> None:
        """A record that lacks a field may have it as `Turn`. In any other record, that is an unknown field."""
        again: list[Reject] = []
        rejects, self.rejects = self.rejects, []
        for reject in rejects:
            lacking = reject.line and reject.reason == Reason.MISSING_FIELD.value
            (again if lacking and _CAPITAL_IN_A_NAME.search(reject.payload) else self.rejects).append(reject)
        if again:
            places = np.array([(reject.message, reject.record, reject.line) for reject in again])
            self.add_loose(_Source(places, lambda row: again[row].payload), any_case=True)

    def add_arrow(self, parts: list[Rows]) -> None:
        table = pa.Table.from_batches(part.table for part in parts)
        places = np.zeros((len(table), 3), np.int64)
        owners = np.repeat(np.arange(len(parts)), [len(part.table) for part in parts])
        within = np.concatenate([np.arange(len(part.table)) for part in parts])
        places[:, :2] = np.array([(part.message, part.first) for part in parts])[owners]
        places[:, 1] += within
        source = _Source(places, lambda row: _as_json(parts[owners[row]].table, within[row]))
        states = table
        if "type" in table.column_names:
            is_state = _are_states(table["type"])
            if not is_state.all():
                self.add_loose(source.take(np.flatnonzero(~is_state)))
                states, source = table.filter(is_state), source.take(np.flatnonzero(is_state))
        if len(states):
            self.add_columns(STATE, states.to_struct_array(), source)

    def add_loose(self, source: _Source, any_case: bool = False) -> None:
        accepted: dict[Record, dict[int, Any]] = defaultdict(dict)
        for row in range(len(source.places)):
            title = None
            try:
                value = loose.parse(source.payload(row))
                if any_case:
                    value = loose.in_lower_case(value, _TYPED_STATE)
                event = _event_of(value)
                title = event.title
                value = loose.respell(event, value)
                accepted[event][row] = _checked_deck(value) if event is DECK else value
            except Fault as fault:
                self.rejects.append(source.reject(row, fault, title))
        for event, values in accepted.items():
            rows = pa.array(values.values(), arrow_type(event))
            self.add_columns(event, rows, source.take(np.array(list(values))))

    def add_columns(self, event: Record, rows: pa.StructArray | pa.ChunkedArray, source: _Source) -> None:
        if not len(rows):
            return
        if isinstance(rows, pa.ChunkedArray):
            rows = rows.chunk(0) if rows.num_chunks == 1 else rows.combine_chunks()
        table, faults = conform(event, rows)
        table = _placed(table, source.places)
        if faults:
            self.rejects.extend(source.reject(row, fault, event.title) for row, fault in faults.items())
            table = table.take(np.delete(np.arange(len(table)), list(faults)))
        self.tables[event].append(table)

    def finish(self) -> Events:
        self.rejects.sort(key=lambda reject: (reject.message, reject.record or 0))
        rejects = _NO_REJECTS
        if self.rejects:
            rejects = pa.table(list(map(list, zip(*self.rejects, strict=True))), schema=REJECTS)
        in_one_piece = len(self.sound[STATE]) == 1 and not self.tables[STATE]
        states = self.sound[STATE][0] if in_one_piece else self._in_order(STATE)
        return Events(states, self._in_order(RESULT), self._in_order(DECK), rejects)

    def _in_order(self, event: Record) -> pa.Table:
        if not (batches := [*map(_batch_of, self.sound[event]), *self.tables[event]]):
            return _NONE[event]
        table = pa.Table.from_batches(batches)
        if len(batches) == 1:
            return table
        order = np.lexsort([table[name].to_numpy() for name in reversed(PLACE)])
        return table.take(order) if (order[1:] < order[:-1]).any() else table


def _batch_of(chunk: Chunk) -> pa.RecordBatch:
    return _placed(chunk.flat.batch(), chunk.plain.places)


def _placed(table: pa.RecordBatch, places: NDArray[np.int64]) -> pa.RecordBatch:
    for field, values in zip(_PLACE_FIELDS, places.T[:2].copy(), strict=True):
        table = table.append_column(field, pa.array(values, field.type))
    return table


def _are_states(types: pa.ChunkedArray) -> NDArray[np.bool_]:
    try:
        words = pc.ascii_lower(types.cast(pa.string()).fill_null(_STATE_WORD))
    except pa.ArrowException:
        return np.full(len(types), types.null_count == len(types))
    return np.asarray(pc.equal(words, _STATE_WORD))


def _event_of(value: dict[str, Any]) -> Record:
    word = (loose.respell(TYPE.kind, value.get("type"), "type") or STATE.title).strip().lower()
    if not value.get("type") and "winner" in value and "gamestate_id" not in value:
        raise Fault(Reason.MISSING_FIELD, 'is missing: a result needs `"type": "result"`', "type")
    if word not in EVENTS:
        raise Fault(Reason.BAD_VALUE, f"must be one of {', '.join(EVENTS)}", "type")
    return EVENTS[word]


def _checked_deck(deck: dict[str, Any]) -> dict[str, Any]:
    if deck.get("code"):
        try:
            parse_code(deck["code"])
        except ValueError as error:
            raise Fault(Reason.BAD_VALUE, f"is unusable: {error}", "code") from None
        return deck
    for name in ("cards", "hero"):
        if not deck.get(name):
            raise Fault(Reason.MISSING_FIELD, "is missing: give `code`, or `hero` and `cards`", name)
    if not (hero := class_named(deck["hero"])):
        raise Fault(Reason.BAD_VALUE, f"must be one of {', '.join(CLASSES)}", "hero")
    return {**deck, "hero": hero}


def _as_json(table: pa.RecordBatch, row: int) -> bytes:
    def spelt(value: Any) -> Any:
        # As a string, bytes would pass for an id.
        return {"hex": value.hex()} if isinstance(value, bytes) else str(value)

    try:
        (values,) = table.slice(row, 1).to_pylist(maps_as_pydicts="strict")
        return json.dumps(values, default=spelt, skipkeys=True).encode()
    except (ValueError, OverflowError, TypeError, KeyError, pa.ArrowException):
        # Python has no value for some of Arrow's, such as a date in the year 20,000.
        return json.dumps({"unreadable": table.column_names}).encode()
