"""The worker's loop: take a micro-batch, score it, commit it."""

import threading
import time
import uuid
from collections import deque
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearthcast.schemas.limits import MAX_MESSAGE_RECORDS
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.kafka.cluster import keep_connected
from hearthcast.stream.kafka.consumer import GroupConsumer, Taken
from hearthcast.stream.kafka.outputs import outputs_of, publish_times
from hearthcast.stream.kafka.settings import KafkaSettings
from hearthcast.stream.kafka.transactions import TransactionalProducer
from hearthcast.stream.metrics import WorkerMetrics
from hearthcast.stream.process.probes import Health
from hearthcast.stream.registry.following import Models
from hearthcast.stream.scoring import Started, start_batch


class InHand(NamedTuple):
    """A batch that is started and not yet committed."""

    taken: Taken
    published_at: NDArray[np.float64]
    started: Started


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

    def turn(self, consumer: GroupConsumer, producer: TransactionalProducer, in_hand: deque[InHand]) -> None:
        """While more messages wait, a GPU is left with the last batch, and the next is taken and decoded meanwhile.

        Messages can unpack to far more than their size, so what was taken may make several batches.
        """
        taken = consumer.take(wait=not in_hand)
        if in_hand and not consumer.owns(in_hand[0].taken):
            in_hand.clear()
        messages = taken.messages
        while messages:
            in_hand.append(self._start(taken._replace(messages=messages)))
            messages = messages[len(in_hand[-1].taken.messages) :]
            self._commit(in_hand, producer, leave=1 if self.models.blend.device.triton else 0)
        if in_hand and not (taken.messages and consumer.has_backlog):
            self._commit(in_hand, producer)
        if taken.passed and not taken.messages:
            producer.commit(taken, [])
        self.metrics.set_lag(consumer.lag())
        self.health.report(ready=consumer.joined)

    def _start(self, taken: Taken) -> InHand:
        """As many of the messages as make a batch."""
        with self.metrics.timing("frame"):
            batch, count = Batch.of_first([message.value for message in taken.messages], self.batch_records)
        taken = taken._replace(messages=taken.messages[:count])
        return InHand(taken, publish_times(taken.messages, time.time()), start_batch(self.models.blend, batch))

    def _commit(self, in_hand: deque[InHand], producer: TransactionalProducer, leave: int = 0) -> None:
        """Oldest first, each in a transaction of its own."""
        while len(in_hand) > leave:
            taken, published_at, started = in_hand.popleft()
            scored = started.collect()
            with self.metrics.timing("encode"):
                outputs = list(
                    outputs_of(scored, taken.messages, published_at, self.settings.topics, self.sample_share)
                )
            with self.metrics.timing("commit"):
                producer.commit(taken, outputs)
            self.metrics.count(scored)
            self.metrics.waits.observe(time.time() - published_at[scored.scores["message"].to_numpy()])
            self.batch_records = min(2 * self.batch_records, MAX_MESSAGE_RECORDS)

    def _work(self, stop: threading.Event) -> None:
        """A new producer settles the last one's transaction; a new consumer starts from committed offsets."""
        with (
            closing(TransactionalProducer(self.settings, f"{self.settings.topics.group}.{self.name}")) as producer,
            closing(GroupConsumer(self.settings)) as consumer,
        ):
            in_hand: deque[InHand] = deque()
            while not stop.is_set():
                self.turn(consumer, producer, in_hand)
            self._commit(in_hand, producer)

    def _disconnected(self) -> None:
        # The last batch may have been too large to commit in time.
        self.batch_records = max(self.batch_records // 4, 1)
        self.metrics.reconnects.inc()
        self.metrics.set_lag({})
        self.health.report(ready=False)
