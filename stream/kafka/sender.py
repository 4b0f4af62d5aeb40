"""Sends messages to the events topic, and raises if one is not delivered."""

import random
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager

from kafka import KafkaProducer
from kafka.errors import KafkaError

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.kafka.cluster import administering, prepare_topics
from hearthcast.stream.kafka.producers import close_producer, writer_config
from hearthcast.stream.kafka.settings import KafkaSettings

_MAX_UNACKNOWLEDGED = 32
_DELIVERY_SECONDS = 60
_REQUEST_MS = 30_000


class Sender:
    """A lane is a partition, counted from a random one so that brief senders do not all use the first."""

    def __init__(self, settings: KafkaSettings, seconds: float = _DELIVERY_SECONDS) -> None:
        self._topic, self._seconds, milliseconds = settings.topics.events, seconds, int(seconds * 1000)
        with self._failing():
            with administering(settings) as admin:
                # A farm's login may be allowed this topic alone, and the others then look missing.
                missing = self._topic not in admin.list_topics()
            if missing:
                prepare_topics(settings)
            self._producer = KafkaProducer(
                **writer_config(settings),
                delivery_timeout_ms=milliseconds,
                request_timeout_ms=min(milliseconds, _REQUEST_MS),
                max_block_ms=milliseconds,
            )
            try:
                self._partitions = sorted(self._producer.partitions_for(self._topic))
            except BaseException:
                self.close()
                raise
        self.lanes = len(self._partitions)
        self._first = random.SystemRandom().randrange(self.lanes)

    def send(self, message: bytes, lane: int) -> Callable[[], None]:
        """Returns a function that waits until the brokers have acknowledged it."""
        partition, deadline = self._partitions[(self._first + lane) % self.lanes], time.monotonic() + self._seconds
        with self._failing():
            sent = self._producer.send(self._topic, message, partition=partition)

        def wait() -> None:
            with self._failing():
                sent.get(timeout=max(deadline + 5 - time.monotonic(), 0))

        return wait

    def close(self) -> None:
        close_producer(self._producer)

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except KafkaError as error:
            raise HearthcastError(f"publishing to {self._topic} failed: {error}") from None


def send_all(settings: KafkaSettings, messages: Iterable[bytes]) -> None:
    """With bounded memory. Messages go to the partitions in turn, so that every worker gets a share."""
    waits: deque[Callable[[], None]] = deque()
    delivered = 0

    def wait_until(left: int) -> None:
        nonlocal delivered
        while len(waits) > left:
            try:
                waits.popleft()()
            except HearthcastError as error:
                waits.clear()
                raise HearthcastError(f"after {delivered:,} messages, {error}") from None
            delivered += 1

    with closing(Sender(settings)) as sender:
        try:
            for lane, message in enumerate(messages):
                waits.append(sender.send(message, lane))
                wait_until(_MAX_UNACKNOWLEDGED)
        except HearthcastError:
            wait_until(0)
            raise
        wait_until(0)
