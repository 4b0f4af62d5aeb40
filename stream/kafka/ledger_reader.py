"""The store's loop on Kafka. Its offsets live in DuckDB, in the same transaction as the rows."""

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import pyarrow as pa
from kafka import KafkaAdminClient, KafkaConsumer, OffsetAndMetadata, TopicPartition, errors

from hearthcast.stream.kafka.cluster import administering, keep_connected
from hearthcast.stream.kafka.consumer import reader_config
from hearthcast.stream.kafka.gaps import Extent, GapError, extent_of
from hearthcast.stream.kafka.ledger_messages import from_messages
from hearthcast.stream.kafka.settings import KafkaSettings
from hearthcast.stream.process.probes import Health
from hearthcast.stream.store.database import WRITE_FAILURES, Database
from hearthcast.stream.store.offsets import Offsets, saved_offsets

log = logging.getLogger(__name__)

_MAX_BYTES = 64 * 2**20
_SIP = 32
_PAUSE_MS = 30
_GATHER_SECONDS = 0.5
"""A steady trickle has no pause, and must not hold a batch open until it is full."""
_RETRY_SECONDS = 2


def gaps_of_the_store(admin: KafkaAdminClient, saved: Offsets) -> tuple[Extent, Offsets, dict[int, str]]:
    """With the offsets that are past those gaps."""
    places = {one: OffsetAndMetadata(offset, saved.topic_id) for one, offset in saved.next_offsets.items()}
    extent = extent_of(admin, saved.topic)
    gaps = extent.gaps(places)
    return extent, Offsets(saved.topic, extent.past(gaps, places), extent.id), gaps


class LedgerReader:
    def __init__(
        self,
        settings: KafkaSettings,
        database: Database,
        append: Callable[[Mapping[str, pa.Table], Offsets], object],
        health: Health,
    ) -> None:
        self._settings, self._database, self._append, self._health = settings, database, append, health
        self._topic = settings.topics.ledger
        self.lag = 0
        """Messages of the ledger that are not yet stored."""
        self.caught_up = False
        """Whether it has read what the ledger held when it last connected."""

    def run(self, stop: threading.Event) -> None:
        keep_connected(self._settings, stop, lambda: self._read_or_wait(stop), self._interrupted)

    def _read_or_wait(self, stop: threading.Event) -> None:
        try:
            self._read(stop)
        except WRITE_FAILURES as error:
            log.error("Cannot store a batch, and will read it again: %s", error)
            self._interrupted()
            stop.wait(_RETRY_SECONDS)

    def _interrupted(self) -> None:
        self.caught_up = False
        self._health.report(ready=False)

    def _read(self, stop: threading.Event) -> None:
        """Returns when the topic gains partitions, to be called again."""
        with self._database.transaction() as sql:
            saved = saved_offsets(sql, self._topic)
        with administering(self._settings) as admin:
            extent, start, gaps = gaps_of_the_store(admin, saved)
        if gaps:
            raise GapError(gaps, self._topic, "store")
        partitions = [TopicPartition(self._topic, number) for number in start.next_offsets]
        config = {**reader_config(self._settings), "max_partition_fetch_bytes": 2**22}
        with closing(KafkaConsumer(**config)) as consumer, ThreadPoolExecutor(1) as writer:
            consumer.assign(partitions)
            for partition in partitions:
                consumer.seek(partition, start.next_offsets[partition.partition])
            storing = writer.submit(lambda: None)
            while not stop.is_set() and consumer.partitions_for_topic(self._topic) == set(start.next_offsets):
                # The next batch is fetched while the last is stored, and goes no further if that failed.
                messages = _gather(consumer)
                extent.check_unchanged(consumer)
                # A position is also past transactions' markers, which would else look unread once retention has them.
                reached = {partition.partition: _position(consumer, partition) for partition in partitions}
                lag = sum(max((consumer.highwater(one) or 0) - reached[one.partition], 0) for one in partitions)
                storing.result()
                self.lag = lag + len(messages)
                if (offsets := start._replace(next_offsets=reached)) != saved:
                    storing, saved = writer.submit(self._store, from_messages(messages), offsets, lag), offsets
                if not messages:
                    # An idle poll is silent about a broker that has gone; this is not.
                    consumer.end_offsets(partitions, timeout_ms=5_000)
                self.caught_up |= all(reached[number] >= end for number, end in extent.latest.items())
                self._health.report(ready=True)
            storing.result()

    def _store(self, tables: Mapping[str, pa.Table], offsets: Offsets, lag: int) -> None:
        self._append(tables, offsets)
        self.lag = lag


def _position(consumer: KafkaConsumer, partition: TopicPartition) -> int:
    if (position := consumer.position(partition, timeout_ms=0)) is None:
        raise errors.NoOffsetForPartitionError(partition)
    return int(position)


def _gather(consumer: KafkaConsumer) -> list[Any]:
    """What has arrived, up to a limit."""
    messages: list[Any] = []
    size, deadline = 0, math.inf
    while size < _MAX_BYTES and time.monotonic() < deadline:
        if not (fetched := consumer.poll(_PAUSE_MS if messages else 500, _SIP)):
            break
        deadline = min(deadline, time.monotonic() + _GATHER_SECONDS)
        for some in fetched.values():
            messages += some
            size += sum(message.serialized_value_size for message in some)
    return messages
