"""The worker's loop: take a micro-batch, score it, commit it."""

import threading
import time
import uuid
from contextlib import closing
from dataclasses import dataclass, field

from hearthcast.schemas.topics import MAX_MESSAGE_RECORDS
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.kafka.cluster import keep_connected
from hearthcast.stream.kafka.consumer import GroupConsumer, Taken
from hearthcast.stream.kafka.outputs import outputs_of, publish_times
from hearthcast.stream.kafka.settings import KafkaSettings
from hearthcast.stream.kafka.transactions import TransactionalProducer
from hearthcast.stream.metrics import WorkerMetrics
from hearthcast.stream.probes import Health
from hearthcast.stream.registry.following import Models
from hearthcast.stream.scoring import score_batch


@dataclass
class Worker:
    settings: KafkaSettings
    models: Models
    sample_share: float
    metrics: WorkerMetrics
    health: Health
    name: str = field(default_factory=lambda: uuid.uuid4().hex)
    batch_records: int = MAX_MESSAGE_RECORDS

    def run(self, stop: threading.Event) -> None:
        keep_connected(self.settings, stop, lambda: self._work(stop), self._disconnected)

    def turn(self, consumer: GroupConsumer, producer: TransactionalProducer) -> None:
        """Messages can unpack to far more than their size, so what was taken may make several batches."""
        messages, group = consumer.take()
        while messages:
            with self.metrics.timing("frame"):
                batch, count = Batch.of_first([message.value for message in messages], self.batch_records)
            self._score_and_commit(batch, Taken(messages[:count], group), producer)
            messages = messages[count:]
            self.batch_records = min(2 * self.batch_records, MAX_MESSAGE_RECORDS)
        self.metrics.set_lag(consumer.lag())
        self.health.report(ready=consumer.joined)

    def _score_and_commit(self, batch: Batch, taken: Taken, producer: TransactionalProducer) -> None:
        published_at = publish_times(taken.messages, time.time())
        scored = score_batch(self.models.blend, batch)
        with self.metrics.timing("encode"):
            outputs = list(outputs_of(scored, taken.messages, published_at, self.settings.topics, self.sample_share))
        with self.metrics.timing("commit"):
            producer.commit(taken, outputs)
        self.metrics.count(scored)
        self.metrics.waits.observe(time.time() - published_at[scored.scores["message"].to_numpy()])

    def _work(self, stop: threading.Event) -> None:
        """A new producer settles the last one's transaction; a new consumer starts from committed offsets."""
        with (
            closing(TransactionalProducer(self.settings, f"{self.settings.topics.group}.{self.name}")) as producer,
            closing(GroupConsumer(self.settings)) as consumer,
        ):
            while not stop.is_set():
                self.turn(consumer, producer)

    def _disconnected(self) -> None:
        # The last batch may have been too large to commit in time.
        self.batch_records = max(self.batch_records // 4, 1)
        self.metrics.reconnects.inc()
        self.metrics.set_lag({})
        self.health.report(ready=False)
