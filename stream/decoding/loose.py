"""The slow way from JSON to columns, one record at a time: it takes rarer spellings, and names faults.

Only types are judged here. What is required, and which values are allowed, is judged on the columns.
"""

import json
import math
from typing import Any

from hearthcast.schemas.fields import (
    Choice,
    Counts,
    Flag,
    Id,
    Integer,
    Kind,
    ListOf,
    Number,
    Record,
    Text,
    Time,
)
from hearthcast.schemas.limits import MAX_LIST_ITEMS, MAX_TEXT_BYTES
from hearthcast.schemas.outputs import Reason
from hearthcast.stream.decoding.bounds import bounded
from hearthcast.stream.decoding.rejects import Fault

EXPECTED: dict[type, str] = {
    Integer: "a whole number",
    Number: "a number",
    Flag: "true or false",
    Text: "a string",
    Choice: "a string",
    Id: "a string or a whole number",
    Time: "an ISO 8601 time, such as 2027-01-02T07:00:00Z",
    Counts: "an object from names to counts",
    ListOf: "a list",
    Record: "an object",
}

REPEATED = object()
"""The value of a member that is given twice."""


def members_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        members[key] = REPEATED if key in members else value
    return members


def _integer(digits: str) -> int | float:
    """Python refuses to read thousands of digits, which an unknown field may have."""
    return int(digits) if len(digits) <= MAX_TEXT_BYTES else math.inf


DECODER = json.JSONDecoder(object_pairs_hook=members_of, parse_int=_integer)


def parse(payload: bytes) -> dict[str, Any]:
    try:
        value = DECODER.decode(bounded(payload).decode())
    except UnicodeDecodeError as error:
        raise Fault(Reason.MALFORMED, f"not UTF-8 text, at byte {error.start + 1}") from None
    except json.JSONDecodeError as error:
        problem = "more follows the first value" if error.msg == "Extra data" else error.msg.removesuffix(" at")
        raise Fault(Reason.MALFORMED, f"not valid JSON, at character {error.pos + 1}: {problem}") from None
    if not isinstance(value, dict):
        raise Fault(Reason.MALFORMED, f"an event must be a JSON object, not {_shown(value)}")
    return value


def in_lower_case(value: Any, kind: Kind) -> Any:
    """With the names of fields in lower case. Those of cards stay as they are."""
    if isinstance(kind, ListOf) and isinstance(value, list):
        return [in_lower_case(item, kind.item) for item in value[: MAX_LIST_ITEMS + 1]]
    if not (isinstance(kind, Record) and isinstance(value, dict)):
        return value
    members = members_of([(name.lower(), member) for name, member in value.items()])
    for field in kind.fields:
        if field.name in members:
            members[field.name] = in_lower_case(members[field.name], field.kind)
    return members


def respell(kind: Kind, value: Any, path: str = "") -> Any:
    """The value as its column holds it."""
    if value is None:
        return None
    if value is REPEATED:
        raise Fault(Reason.MALFORMED, "is given twice", path)
    found = type(value)
    whole = found is int or (found is float and value.is_integer() and abs(value) < 2**53)
    match kind:
        case Flag() if found is bool or (whole and value in (0, 1)):
            return bool(value)
        case Integer() if whole or (found is bool and (kind.low, kind.high) == (0, 1)):
            if not kind.low <= value <= kind.high:
                raise Fault(Reason.BAD_VALUE, f"must be from {kind.low} to {kind.high}", path)
            return int(value)
        case Id() if whole:
            return str(int(value))
        case Text() | Choice() | Id() if found is str:
            return _encodable(value, path)
        case Record() if found is dict:
            prefix = f"{path}." if path else ""
            return {
                field.name: respell(field.kind, value[field.name], prefix + field.name)
                for field in kind.fields
                if field.name in value
            }
        case ListOf() if found is list:
            # One item too many is enough for the check on the columns to refuse it.
            items = value[: MAX_LIST_ITEMS + 1]
            return [respell(kind.item, item, f"{path}[{place}]") for place, item in enumerate(items)]
        case Counts() if found is dict:
            if len(value) > MAX_LIST_ITEMS:
                raise Fault(Reason.TOO_LARGE, f"has over {MAX_LIST_ITEMS} items", path)
            copies = Integer(1, MAX_LIST_ITEMS)
            return [
                (_encodable(name, path), respell(copies, count, f"{path}.{name[:60]}"))
                for name, count in value.items()
                if count is not None
            ]
        case Time() if found is str:
            if not value:
                return None
            try:
                return Time.parse(value)
            except (ValueError, OverflowError):
                pass
    raise Fault(Reason.WRONG_TYPE, f"must be {EXPECTED[type(kind)]}, not {_shown(value)}", path)


def _encodable(text: str, path: str) -> str:
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise Fault(Reason.BAD_VALUE, "holds half of a surrogate pair", path) from None
    if size > MAX_TEXT_BYTES:
        raise Fault(Reason.TOO_LARGE, f"is over {MAX_TEXT_BYTES} bytes", path)
    return text


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return json.dumps(value)[:60]
