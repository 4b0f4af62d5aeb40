"""Publishes a micro-batch's outputs and its input offsets as one Kafka transaction."""

from collections.abc import Sequence
from typing import Any

from kafka import KafkaProducer
from kafka.errors import KafkaTimeoutError

from hearthcast.stream.kafka.consumer import Taken
from hearthcast.stream.kafka.outputs import Output
from hearthcast.stream.kafka.producers import close_producer, writer_config
from hearthcast.stream.kafka.settings import KafkaSettings

TRANSACTION_TIMEOUT_MS = 10_000


class TransactionalProducer:
    """After any failure, make a new one with the same id: that settles the transaction left open."""

    def __init__(self, settings: KafkaSettings, transactional_id: str) -> None:
        self._producer = KafkaProducer(
            **writer_config(settings),
            transactional_id=transactional_id,
            transaction_timeout_ms=TRANSACTION_TIMEOUT_MS,
            # Nothing lingers this long: the flush sends it all at once, in as few requests as can be.
            linger_ms=1_000,
            # The broker turns a transaction away while it finishes the one before.
            retry_backoff_ms=2,
            max_block_ms=15_000,
        )
        try:
            self._producer.init_transactions()
        except BaseException:
            self.close()
            raise

    def commit(self, taken: Taken, outputs: Sequence[Output]) -> None:
        self._producer.begin_transaction()
        sends = self._queue(outputs)
        self._producer.flush(TRANSACTION_TIMEOUT_MS / 1000)
        for send in sends:
            # A flush does not raise for a send that failed.
            if not send.succeeded():
                send.get(timeout=1)
        self._send_offsets(taken)
        self._end()

    def close(self) -> None:
        close_producer(self._producer)

    def _queue(self, outputs: Sequence[Output]) -> list[Any]:
        """The sender sleeps until the flush. Woken by each send, it would add partitions to the transaction singly."""
        for topic in {output.topic for output in outputs}:
            self._producer.partitions_for(topic)
        self._producer._sender.wakeup = lambda: None
        try:
            return [self._producer.send(*output) for output in outputs]
        finally:
            del self._producer._sender.wakeup

    def _send_offsets(self, taken: Taken) -> None:
        """The group's generation goes with them, so a worker that lost its partitions is refused."""
        self._wait_for(self._producer._transaction_manager.send_offsets_to_transaction(taken.offsets, taken.group))

    def _end(self) -> None:
        self._wait_for(self._producer._transaction_manager.begin_commit())

    def _wait_for(self, request: Any) -> None:
        """The producer's own methods wait for ever, though it drops a request whose coordinator it cannot reach."""
        self._producer._sender.wakeup()
        if not request.wait(TRANSACTION_TIMEOUT_MS):
            raise KafkaTimeoutError(f"no answer to a commit in {TRANSACTION_TIMEOUT_MS // 1000} s")
