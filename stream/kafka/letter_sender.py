"""Puts the store's own rejects on the dead-letter topic. Each waits in DuckDB until Kafka has acknowledged it."""

import logging
import threading

from kafka import KafkaProducer
from kafka.errors import KafkaError

from hearthcast.stream.kafka.producers import close_producer, writer_config
from hearthcast.stream.kafka.settings import KafkaSettings
from hearthcast.stream.store.database import WRITE_FAILURES
from hearthcast.stream.store.store import Store

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1
_RETRY_SECONDS = 5
_DELIVERY_SECONDS = 10


class LetterSender:
    def __init__(self, settings: KafkaSettings, store: Store) -> None:
        self._settings, self._store = settings, store

    def run(self, stop: threading.Event) -> None:
        """No failure here holds the store up, not even a broker that forbids it to write."""
        while not stop.wait(_LOOK_SECONDS):
            try:
                while not stop.is_set() and (letters := self._store.unsent_letters()):
                    self._send(list(letters.values()))
                    self._store.forget_letters(max(letters))
            except (KafkaError, *WRITE_FAILURES) as error:
                log.warning("The store's rejects are waiting for %s: %s", self._settings.topics.dead_letters, error)
                stop.wait(_RETRY_SECONDS)

    def _send(self, letters: list[bytes]) -> None:
        producer = KafkaProducer(**writer_config(self._settings), max_block_ms=_DELIVERY_SECONDS * 1000)
        try:
            for send in [producer.send(self._settings.topics.dead_letters, letter) for letter in letters]:
                send.get(timeout=_DELIVERY_SECONDS)
        finally:
            close_producer(producer)
