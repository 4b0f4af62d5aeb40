"""Sends messages to the events topic, with bounded memory, and raises if one is not delivered."""

import random
from collections import deque
from collections.abc import Iterable
from typing import Any

from kafka import KafkaProducer
from kafka.errors import KafkaError

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.kafka.cluster import prepare_topics
from hearthcast.stream.kafka.settings import KafkaSettings
from hearthcast.stream.kafka.transactions import close_producer, writer_config

_MAX_UNACKNOWLEDGED = 32
_DELIVERY_SECONDS = 60


def send_all(settings: KafkaSettings, messages: Iterable[bytes]) -> None:
    """Messages go to the partitions in turn, so that every worker gets a share."""
    topic, delivered = settings.topics.events, 0
    sends: deque[Any] = deque()

    def wait_until(left: int) -> None:
        nonlocal delivered
        while len(sends) > left:
            sends.popleft().get(timeout=_DELIVERY_SECONDS + 5)
            delivered += 1

    try:
        prepare_topics(settings)
        producer = KafkaProducer(**writer_config(settings), delivery_timeout_ms=_DELIVERY_SECONDS * 1000)
        try:
            partitions = sorted(producer.partitions_for(topic))
            first = random.randrange(len(partitions))
            for number, message in enumerate(messages, first):
                sends.append(producer.send(topic, message, partition=partitions[number % len(partitions)]))
                wait_until(_MAX_UNACKNOWLEDGED)
        except HearthcastError:
            wait_until(0)
            raise
        else:
            wait_until(0)
        finally:
            close_producer(producer)
    except KafkaError as error:
        raise HearthcastError(f"publishing to {topic} failed after {delivered:,} messages: {error}") from None
