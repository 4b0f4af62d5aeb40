"""Writes the schemas that farms and dashboards in other languages build on. `make schemas` runs it."""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from hearthcast.schemas.events import EVENTS, STATE, TYPE
from hearthcast.schemas.fields import json_schema
from hearthcast.schemas.outputs import DEAD_LETTER, SCORE


def _outline(fields: Iterable[pa.Field], indent: str = "") -> Iterator[str]:
    for field in fields:
        nested = field.type.num_fields
        yield f"{indent}{field.name}: {str(field.type).partition('<')[0]}\n"
        yield from _outline(map(field.type.field, range(nested)), indent + "  ")


def published_schemas() -> dict[str, str]:
    """The text of each file, by name."""
    files = {"state.arrow.txt": "".join(_outline(STATE.schema))}
    for record in (*EVENTS.values(), SCORE, DEAD_LETTER):
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **json_schema(record)}
        if record.title in EVENTS:
            schema["properties"][TYPE.name] = {"description": TYPE.doc, "const": record.title}
            schema["required"] += [] if record.title == TYPE.default else [TYPE.name]
        files[f"{record.title.replace(' ', '-')}.schema.json"] = json.dumps(schema, indent=2) + "\n"
    return files


if __name__ == "__main__":
    for name, text in published_schemas().items():
        Path(sys.argv[1], name).write_text(text)
