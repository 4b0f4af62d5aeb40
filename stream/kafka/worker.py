"""The worker's loop: take a micro-batch, score it, commit it."""

import threading
import time
import uuid
from contextlib import closing
from dataclasses import dataclass, field

from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.kafka.cluster import keep_connected
from hearthcast.stream.kafka.consumer import GroupConsumer
from hearthcast.stream.kafka.outputs import outputs_of, publish_times
from hearthcast.stream.kafka.settings import KafkaSettings
from hearthcast.stream.kafka.transactions import TransactionalProducer
from hearthcast.stream.metrics import WorkerMetrics
from hearthcast.stream.model.blend import Blend
from hearthcast.stream.probes import Health
from hearthcast.stream.scoring import score_batch


@dataclass
class Worker:
    settings: KafkaSettings
    blend: Blend
    sample_share: float
    metrics: WorkerMetrics
    health: Health
    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    def run(self, stop: threading.Event) -> None:
        keep_connected(self.settings, stop, lambda: self._work(stop), self._disconnected)

    def turn(self, consumer: GroupConsumer, producer: TransactionalProducer) -> None:
        taken = consumer.take()
        if messages := taken.messages:
            published_at = publish_times(messages, time.time())
            with self.metrics.timing("frame"):
                batch = Batch.of_messages([message.value for message in messages])
            scored = score_batch(self.blend, batch)
            with self.metrics.timing("encode"):
                outputs = list(
                    outputs_of(scored, messages, published_at, self.settings.topics, self.sample_share)
                )
            with self.metrics.timing("commit"):
                producer.commit(taken, outputs)
            self.metrics.count(scored)
            self.metrics.waits.observe(time.time() - published_at[scored.scores["message"].to_numpy()])
        self.metrics.set_lag(consumer.lag())
        self.health.report(ready=consumer.joined)

    def _work(self, stop: threading.Event) -> None:
        """A new producer settles the last one's transaction; a new consumer starts from committed offsets."""
        with (
            closing(
                TransactionalProducer(self.settings, f"{self.settings.topics.group}.{self.name}")
            ) as producer,
            closing(GroupConsumer(self.settings)) as consumer,
        ):
            while not stop.is_set():
                self.turn(consumer, producer)

    def _disconnected(self) -> None:
        self.metrics.reconnects.inc()
        self.metrics.set_lag({})
        self.health.report(ready=False)
