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
from kafka import KafkaConsumer, TopicPartition

from hearthcast.stream.kafka.cluster import keep_connected
from hearthcast.stream.kafka.consumer import reader_config
from hearthcast.stream.kafka.ledger_messages import from_messages
from hearthcast.stream.kafka.settings import KafkaSettings
from hearthcast.stream.probes import Health
from hearthcast.stream.store.store import Offsets

log = logging.getLogger(__name__)

_MAX_BYTES = 64 * 2**20
_SIP = 32
_PAUSE_MS = 30
_GATHER_SECONDS = 0.5
"""A steady trickle has no pause, and must not hold a batch open until it is full."""


class LedgerReader:
    def __init__(
        self,
        settings: KafkaSettings,
        saved_offsets: Callable[[str], dict[int, int]],
        append: Callable[[Mapping[str, pa.Table], Offsets], object],
        health: Health,
    ) -> None:
        self._settings, self._saved_offsets, self._append, self._health = (
            settings,
            saved_offsets,
            append,
            health,
        )
        self._topic = settings.topics.ledger
        self.lag = 0
        """Messages of the ledger that are not yet stored."""

    def run(self, stop: threading.Event) -> None:
        keep_connected(self._settings, stop, lambda: self._read(stop), lambda: self._health.report(ready=False))

    def _read(self, stop: threading.Event) -> None:
        """Returns when the topic gains partitions, to be called again."""
        config = {
            **reader_config(self._settings),
            "auto_offset_reset": "none",
            "max_partition_fetch_bytes": 2**22,
        }
        with closing(KafkaConsumer(**config)) as consumer, ThreadPoolExecutor(1) as writer:
            numbers = consumer.partitions_for_topic(self._topic)
            partitions = [TopicPartition(self._topic, number) for number in sorted(numbers)]
            offsets = self._seek(consumer, partitions)
            storing = writer.submit(lambda: None)
            while not stop.is_set() and consumer.partitions_for_topic(self._topic) == numbers:
                # The next batch is fetched while the last is stored, and goes no further if that failed.
                messages = _gather(consumer, offsets)
                lag = sum(max((consumer.highwater(one) or 0) - consumer.position(one), 0) for one in partitions)
                storing.result()
                self.lag = lag + len(messages)
                if messages:
                    storing = writer.submit(self._store, from_messages(messages), dict(offsets), lag)
                else:
                    # An idle poll is silent about a broker that has gone; this is not.
                    consumer.end_offsets(partitions, timeout_ms=5_000)
                self._health.report(ready=True)
            storing.result()

    def _store(self, tables: Mapping[str, pa.Table], offsets: dict[int, int], lag: int) -> None:
        self._append(tables, Offsets(self._topic, offsets))
        self.lag = lag

    def _seek(self, consumer: KafkaConsumer, partitions: list[TopicPartition]) -> dict[int, int]:
        consumer.assign(partitions)
        offsets = self._saved_offsets(self._topic)
        earliest, latest = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
        for partition in partitions:
            saved = offsets.get(partition.partition, 0)
            if not earliest[partition] <= saved <= latest[partition]:
                log.error(
                    "Partition %d of %s holds offsets %d to %d, but the store stopped at %d. "
                    "What retention or a new topic removed in between is missing from the store",
                    *(partition.partition, self._topic, earliest[partition], latest[partition], saved),
                )
                saved = earliest[partition]
            offsets[partition.partition] = saved
            consumer.seek(partition, saved)
        return offsets


def _gather(consumer: KafkaConsumer, offsets: dict[int, int]) -> list[Any]:
    """What has arrived, up to a limit. Moves `offsets` past it."""
    messages: list[Any] = []
    size, deadline = 0, math.inf
    while size < _MAX_BYTES and time.monotonic() < deadline:
        if not (fetched := consumer.poll(_PAUSE_MS if messages else 500, _SIP)):
            break
        deadline = min(deadline, time.monotonic() + _GATHER_SECONDS)
        for partition, some in fetched.items():
            messages += some
            size += sum(message.serialized_value_size for message in some)
            offsets[partition.partition] = some[-1].offset + 1
    return messages
