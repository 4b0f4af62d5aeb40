"""The vocabulary in which events are defined, and its translation to Arrow and to JSON Schema."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import pyarrow as pa


@dataclass(frozen=True)
class Integer:
    low: int = -(2**31)
    high: int = 2**31 - 1


@dataclass(frozen=True)
class Number:
    pass


@dataclass(frozen=True)
class Flag:
    pass


@dataclass(frozen=True)
class Text:
    """A string. An empty one counts as absent."""


@dataclass(frozen=True)
class Id:
    """A whole number or a string, held as a string: 12 and "12" are one id."""


@dataclass(frozen=True)
class Choice:
    """One of some words, in any letter case. An open choice also admits words that it does not list."""

    words: tuple[str, ...]
    open: bool = False


@dataclass(frozen=True)
class Time:
    """An ISO 8601 time; UTC where it names no zone."""

    @staticmethod
    def parse(text: str) -> datetime:
        """In UTC. Raises `ValueError` or `OverflowError`."""
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Counts:
    """An object from names to positive whole numbers."""


@dataclass(frozen=True)
class ListOf:
    item: "Record"


@dataclass(frozen=True)
class Field:
    name: str
    kind: "Kind"
    doc: str
    required: bool = True
    default: str | bool | None = None
    required_for: tuple[str, ...] = ()
    """Values of the record's `type` that make an optional field required."""


@dataclass(frozen=True, eq=False)
class Record:
    title: str
    fields: tuple[Field, ...]

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema(arrow_type(self))


Kind = Integer | Number | Flag | Text | Id | Choice | Time | Counts | ListOf | Record


def optional(name: str, kind: Kind, doc: str, default: str | bool | None = None) -> Field:
    return Field(name, kind, doc, required=False, default=default)


def arrow_type(kind: Kind) -> pa.DataType:
    match kind:
        case Integer():
            return pa.int32() if kind.high < 2**31 else pa.int64()
        case Number():
            return pa.float32()
        case Flag():
            return pa.bool_()
        case Text() | Id() | Choice():
            return pa.string()
        case Time():
            return pa.timestamp("us", "UTC")
        case Counts():
            return pa.map_(pa.string(), pa.int32())
        case ListOf():
            return pa.list_(arrow_type(kind.item))
        case Record():
            return pa.struct((field.name, arrow_type(field.kind)) for field in kind.fields)


def json_schema(kind: Kind) -> dict[str, Any]:
    """The JSON Schema of a kind's plain spelling. The decoder also takes a few looser ones."""
    match kind:
        case Integer():
            return {"type": "integer", "minimum": kind.low, "maximum": kind.high}
        case Number():
            return {"type": "number"}
        case Flag():
            return {"type": "boolean"}
        case Text():
            return {"type": "string"}
        case Id():
            return {"type": ["integer", "string"]}
        case Choice():
            return {"type": "string", "examples": list(kind.words)} if kind.open else {"enum": list(kind.words)}
        case Time():
            return {"type": "string", "format": "date-time"}
        case Counts():
            return {"type": "object", "additionalProperties": {"type": "integer", "minimum": 1}}
        case ListOf():
            return {"type": "array", "items": json_schema(kind.item)}
        case Record():
            return _object_schema(kind)


def _object_schema(record: Record) -> dict[str, Any]:
    schema: dict[str, Any] = {
        "title": record.title,
        "type": "object",
        "properties": {field.name: _property_schema(field) for field in record.fields},
        "required": [field.name for field in record.fields if field.required],
    }
    for word in sorted({word for field in record.fields for word in field.required_for}):
        needed = [field.name for field in record.fields if word in field.required_for]
        condition = {"if": {"properties": {"type": {"const": word}}}, "then": {"required": needed}}
        schema.setdefault("allOf", []).append(condition)
    return schema


def _property_schema(field: Field) -> dict[str, Any]:
    schema = json_schema(field.kind)
    if not field.required:
        schema = {"anyOf": [schema, {"type": "null"}]}
    if field.default is not None:
        schema["default"] = field.default
    return {"description": field.doc, **schema}
