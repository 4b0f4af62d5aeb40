"""Publishes files, to Kafka or to a server."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.limits import MAX_UNPACKED_BYTES
from hearthcast.schemas.topics import MAX_MESSAGE_BYTES
from hearthcast.stream.api.client import post_events
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.decoding.files import describe, read_files
from hearthcast.stream.encoding.dead_letters import Letter
from hearthcast.stream.encoding.event_messages import Packed, event_messages
from hearthcast.stream.kafka.settings import KafkaSettings

_KAFKA_BYTES, _HTTP_BYTES = 2**18, 2**23


class Publishing:
    """One pass over some files. Problems are reported on standard error as they are met."""

    def __init__(self, paths: Sequence[Path], dead_letters: bool = False) -> None:
        self._batches = read_files(paths)
        if dead_letters:
            self._batches = ((path, part) for path, batch in self._batches for part in self._payloads(path, batch))
        self.records = self.problems = 0

    def to_kafka(self, settings: KafkaSettings) -> None:
        from hearthcast.stream.kafka.sender import send_all

        send_all(settings, (packed.value for _, packed in self._messages(_KAFKA_BYTES, MAX_MESSAGE_BYTES)))

    def to_server(self, url: str, token: str | None) -> None:
        """One request at a time, so that the first of two events that conflict is the one that is kept."""
        for path, packed in self._messages(_HTTP_BYTES, 2 * _HTTP_BYTES):
            for reject in post_events(url, packed.value, token):
                self._report(path, reject | packed.place(reject["record"]))

    def _messages(self, usual_bytes: int, most_bytes: int) -> Iterator[tuple[Path, Packed]]:
        for path, batch in self._batches:
            for reject in batch.rejects:
                self._report(path, reject._asdict())
            for packed in event_messages(batch, usual_bytes):
                if len(packed.value) > most_bytes:
                    self._report(path, {**packed.place(1), "detail": f"not sent: over {most_bytes:,} bytes"})
                else:
                    self.records += len(packed.records)
                    yield path, packed

    def _payloads(self, path: Path, letters: Batch) -> Iterator[Batch]:
        """A payload is read as a message, so one of many records is cut to size. Its records take its place."""
        if letters.arrow:
            raise HearthcastError(f"{path}: dead letters are JSON, as `hearthcast dead-letters` prints them")
        yield Batch(rejects=letters.rejects)
        payloads, places = [], []
        for row, (_, record, line) in enumerate(letters.json.places.tolist()):
            try:
                letter = msgspec.json.decode(letters.json.payload(row), type=Letter)
                if letter.truncated:
                    raise ValueError("it is truncated; `hearthcast dead-letters` makes it whole from its origin")
                payloads.append(letter.record_bytes())
                places.append((record, line))
            except (ValueError, msgspec.DecodeError, RecursionError) as error:
                self._report(path, {"record": record, "line": line, "detail": f"letter not sent: {error}"})
        while payloads:
            batch, used = Batch.of_first(payloads, sys.maxsize, message_records=MAX_UNPACKED_BYTES)
            batch.json.places[:, 1:] = np.array(places)[batch.json.places[:, 0]]
            for reject in batch.rejects:
                record, line = places[reject.message]
                self._report(path, {"record": record, "line": line, "detail": f"letter not sent: {reject.detail}"})
            yield Batch(batch.json, batch.arrow)
            payloads, places = payloads[used:], places[used:]

    def _report(self, path: Path, problem: dict[str, Any]) -> None:
        self.problems += 1
        print(describe(path, problem), file=sys.stderr)
