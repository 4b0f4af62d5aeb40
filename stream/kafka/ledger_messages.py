"""The ledger's tables as Kafka messages, and back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.ledger import FORMAT, all_scores
from hearthcast.schemas.topics import MAX_MESSAGE_BYTES
from hearthcast.stream.encoding.arrow import arrow_messages, unpack

Headers = list[tuple[str, bytes]]

_FORMAT = b"%d" % FORMAT


def to_messages(tables: Mapping[str, pa.Table]) -> Iterator[tuple[bytes, Headers]]:
    for name, table in tables.items():
        start = 0
        for rows, value in arrow_messages(table):
            if len(value) <= MAX_MESSAGE_BYTES:
                yield value, [("format", _FORMAT), ("table", name.encode())]
            elif name == "packs":
                # States that are too large for a message are still counted, by their scores alone.
                yield from to_messages({"scores": all_scores({"packs": table.slice(start, rows)})})
            else:
                raise HearthcastError(f"a row of the ledger's {name} is too large for a message")
            start += rows


def from_messages(messages: Iterable[Any]) -> dict[str, pa.Table]:
    parts = defaultdict(list)
    for message in messages:
        headers = dict(message.headers)
        if headers.get("format") != _FORMAT:
            place = f"{message.topic}/{message.partition}/{message.offset}"
            raise HearthcastError(
                f"{place} is not in ledger format {FORMAT}; upgrade the store before the workers, "
                "and let nothing else write to that topic"
            )
        parts[headers["table"].decode()].append(unpack(message.value))
    return {name: pa.concat_tables(tables) for name, tables in parts.items()}
