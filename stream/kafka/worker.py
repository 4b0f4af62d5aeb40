"""The worker's loop: take a micro-batch, score it, commit it."""

import logging
import threading
import time
import uuid
from contextlib import closing

from kafka.errors import KafkaError

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.kafka.cluster import REFUSALS, UnreachableError, prepare_topics
from hearthcast.stream.kafka.consumer import GroupConsumer
from hearthcast.stream.kafka.outputs import outputs_of
from hearthcast.stream.kafka.settings import KafkaSettings
from hearthcast.stream.kafka.transactions import TransactionalProducer
from hearthcast.stream.metrics import WorkerMetrics
from hearthcast.stream.model.blend import Blend
from hearthcast.stream.probes import Health
from hearthcast.stream.scoring import score_batch

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1


class Worker:
    def __init__(self, settings: KafkaSettings, blend: Blend, metrics: WorkerMetrics, health: Health) -> None:
        self._settings, self._blend, self._metrics, self._health = settings, blend, metrics, health
        self._transactional_id = f"{settings.topics.group}.{uuid.uuid4().hex}"

    def run(self, stop: threading.Event) -> None:
        """Work until told to stop.

        Whatever goes wrong with Kafka, the cure is the same: drop both clients and connect anew. The
        new producer settles any open transaction, and the new consumer starts from committed offsets.
        """
        while not stop.is_set():
            try:
                prepare_topics(self._settings)
                with (
                    closing(TransactionalProducer(self._settings, self._transactional_id)) as producer,
                    closing(GroupConsumer(self._settings)) as consumer,
                ):
                    while not stop.is_set():
                        self.turn(consumer, producer)
            except REFUSALS as error:
                raise HearthcastError(f"Kafka refuses this worker: {error}") from None
            except (KafkaError, UnreachableError) as error:
                log.warning("Connecting again, with nothing lost: %s", error)
                self._metrics.reconnects.inc()
                self._metrics.set_lag({})
                self._health.report(ready=False)
                stop.wait(_RETRY_SECONDS)

    def turn(self, consumer: GroupConsumer, producer: TransactionalProducer) -> None:
        taken = consumer.take()
        if taken.messages:
            with self._metrics.timing("frame"):
                batch = Batch.of_messages([message.value for message in taken.messages])
            scored = score_batch(self._blend, batch)
            with self._metrics.timing("encode"):
                outputs = list(outputs_of(scored, taken.messages, self._settings.topics))
            with self._metrics.timing("commit"):
                producer.commit(taken, outputs)
            self._metrics.count(scored)
            self._metrics.count_waits(
                scored, [message.timestamp / 1000 for message in taken.messages], time.time()
            )
        self._metrics.set_lag(consumer.lag())
        self._health.report(ready=consumer.joined)
