"""Dead letters: a refused record with its origin and its fault."""

import base64
from datetime import datetime
from typing import Any

import msgspec

from hearthcast.schemas.topics import MAX_MESSAGE_BYTES
from hearthcast.stream.encoding.text import iso_time


def dead_letter(reject: dict[str, Any], origin: dict[str, Any], rejected_at: datetime) -> bytes:
    """The payload is cut as far as the message's size demands, and no further than a tenth beyond."""
    whole: bytes = reject["payload"]
    try:
        payload, encoding = whole.decode(), "utf-8"
    except UnicodeDecodeError:
        payload, encoding = base64.b64encode(whole).decode(), "base64"
    letter = {
        "origin": {**origin, "record": reject["record"], "line": reject["line"]},
        **{name: reject[name] for name in ("field", "reason", "detail")},
        "payload": payload,
        "encoding": encoding,
        "size": len(whole),
        "truncated": False,
        "rejected_at": iso_time(rejected_at),
    }
    while len(message := msgspec.json.encode(letter)) > MAX_MESSAGE_BYTES:
        # A multiple of four keeps base64 readable.
        payload = payload[: int(len(payload) * 0.9 * MAX_MESSAGE_BYTES / len(message)) // 4 * 4]
        letter.update(payload=payload, truncated=True)
    return message
