"""What docs/events.md says of one JSON record, slowly and plainly. It shares only the events' definitions."""

import json
from datetime import UTC, datetime

from hearthcast.schemas import fields
from hearthcast.schemas.events import EVENTS, TYPE


class Refused(Exception):
    pass


class Pairs(list):
    """An object, with any key that it gives twice."""


def need(condition):
    if not condition:
        raise Refused


def read(payload):
    """The kind and the row of a state or a result; or None."""
    try:
        value = json.loads(payload.decode(), object_pairs_hook=Pairs)
        event = EVENTS[read_value(fields.Record("typed", (TYPE,)), value)["type"]]
        return event.title, read_value(event, value)
    except (Refused, ValueError, OverflowError):
        return None


def read_record(record, pairs):
    need(type(pairs) is Pairs)
    row = {}
    for field in record.fields:
        given = [value for key, value in pairs if key == field.name]
        need(len(given) <= 1)
        value = read_value(field.kind, given[0]) if given and given[0] is not None else None
        need(value is not None or not (field.required or row.get("type") in field.required_for))
        row[field.name] = field.default if value is None else value
    return row


def read_value(kind, value):
    whole = type(value) is int or (type(value) is float and abs(value) < 2**53 and value == int(value))
    match kind:
        case fields.Record():
            return read_record(kind, value)
        case fields.ListOf():
            need(type(value) is list and len(value) <= 256)
            return [read_record(kind.item, item) for item in value]
        case fields.Flag() | fields.Integer(0, 1):
            need(value in (0, 1))
            return value
        case fields.Integer():
            need(whole and -(2**31) <= value < 2**31)
            return value
        case fields.Id() if whole:
            return str(int(value))
    need(type(value) is str and len(value.encode()) <= 2048)
    if value and isinstance(kind, fields.Choice):
        value = value.strip().upper() if kind.open else value.strip().lower()
        need(kind.open or value in kind.words)
        return value
    if value and isinstance(kind, fields.Time):
        time = datetime.fromisoformat(value)
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        need(1970 <= time.year <= 9998)
        return time
    return value or None
