"""The store's loop on Kafka. Its offsets live in DuckDB, in the same transaction as the rows."""

import logging
import threading
from collections.abc import Callable, Mapping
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

_MAX_BYTES = 96 * 2**20
_SIP = 32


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
        with closing(KafkaConsumer(**config)) as consumer:
            numbers = consumer.partitions_for_topic(self._topic)
            partitions = [TopicPartition(self._topic, number) for number in sorted(numbers)]
            offsets = self._seek(consumer, partitions)
            while not stop.is_set() and consumer.partitions_for_topic(self._topic) == numbers:
                messages: list[Any] = []
                size = 0
                while size < _MAX_BYTES and (fetched := consumer.poll(10 if messages else 500, _SIP)):
                    for partition, some in fetched.items():
                        messages += some
                        size += sum(message.serialized_value_size for message in some)
                        offsets[partition.partition] = some[-1].offset + 1
                if messages:
                    self._append(from_messages(messages), Offsets(self._topic, offsets))
                else:
                    # An idle poll is silent about a broker that has gone; this is not.
                    consumer.end_offsets(partitions, timeout_ms=5_000)
                self.lag = sum(max((consumer.highwater(one) or 0) - consumer.position(one), 0) for one in partitions)
                self._health.report(ready=True)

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
