"""Dead letters: a refused record with its origin and its fault."""

import base64
from datetime import datetime
from typing import Any, Literal

import msgspec

from hearthcast.schemas.topics import MAX_MESSAGE_BYTES
from hearthcast.stream.encoding.text import iso_time


class Letter(msgspec.Struct):
    """As much of a dead letter as it takes to publish its record again."""

    payload: str
    encoding: Literal["utf-8", "base64"]
    truncated: bool

    def record_bytes(self) -> bytes:
        return base64.b64decode(self.payload, validate=True) if self.encoding == "base64" else self.payload.encode()


def payload_fields(whole: bytes) -> dict[str, Any]:
    try:
        payload, encoding = whole.decode(), "utf-8"
    except UnicodeDecodeError:
        payload, encoding = base64.b64encode(whole).decode(), "base64"
    return {"payload": payload, "encoding": encoding, "size": len(whole), "truncated": False}


def origin_text(origin: dict[str, Any]) -> str:
    """As the ledger has it. A topic's name cannot hold a slash."""
    return "{topic}/{partition}/{offset}".format(**origin)


def parse_origin(text: str) -> dict[str, Any]:
    topic, partition, offset = text.split("/")
    return {"topic": topic, "partition": int(partition), "offset": int(offset)}


def dead_letter(reject: dict[str, Any], origin: dict[str, Any], rejected_at: datetime) -> bytes:
    """The payload is cut as far as the message's size demands, and no further than a tenth beyond."""
    letter = {
        "origin": {**origin, "record": reject["record"], "line": reject["line"]},
        **{name: reject[name] for name in ("field", "reason", "detail")},
        **payload_fields(reject["payload"]),
        "rejected_at": iso_time(rejected_at),
    }
    while len(message := msgspec.json.encode(letter)) > MAX_MESSAGE_BYTES:
        # A multiple of four keeps base64 readable.
        kept = int(len(letter["payload"]) * 0.9 * MAX_MESSAGE_BYTES / len(message)) // 4 * 4
        letter.update(payload=letter["payload"][:kept], truncated=True)
    return message
