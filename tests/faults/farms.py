"""Farms that publish the numbered messages at a steady rate, and send each again until it is acknowledged."""

import threading
import time
from contextlib import suppress

import httpx
from kafka import KafkaProducer
from kafka.errors import KafkaError

from hearthcast.stream.kafka.producers import close_producer, writer_config
from tests.faults.messages import contents, least_messages, message
from tests.faults.steps import PATIENCE_SECONDS

_MOST_OWED_SECONDS = 10


class Farm(threading.Thread):
    def __init__(self, states_a_second):
        super().__init__(daemon=True)
        self.rate, self.messages, self.states = states_a_second, 0, 0
        """Those that were acknowledged."""
        self.finishing, self.abandoned, self.failure = threading.Event(), threading.Event(), None

    def run(self):
        due = time.monotonic()
        try:
            while not self.finishing.wait(max(due - time.monotonic(), 0)) or self.messages < least_messages():
                while not self.deliver(self.messages):
                    if self.abandoned.wait(0.2):
                        return
                states = len(contents(self.messages).states)
                self.messages, self.states = self.messages + 1, self.states + states
                due = max(due, time.monotonic() - _MOST_OWED_SECONDS) + states / self.rate
        except Exception as error:  # noqa: BLE001
            self.failure = error
        finally:
            self.close()

    def check(self):
        if self.failure:
            raise self.failure

    def finish(self):
        self.finishing.set()
        self.join(PATIENCE_SECONDS)
        self.check()
        assert not self.is_alive(), "the farm cannot deliver"

    def abandon(self):
        self.finishing.set()
        self.abandoned.set()

    def close(self):
        pass


class KafkaFarm(Farm):
    """A message whose answer was lost may be on the topic twice. Its key, its number, shows that."""

    def __init__(self, settings, states_a_second):
        super().__init__(states_a_second)
        self._settings, self._producer = settings, None

    def deliver(self, number):
        try:
            self._producer = self._producer or KafkaProducer(**writer_config(self._settings), max_block_ms=5000)
            partition = number % self._settings.partitions
            self._producer.send(self._settings.topics.events, message(number), b"%d" % number, None, partition).get(5)
        except (KafkaError, ValueError):
            self.close()
            return False
        return True

    def close(self):
        if self._producer:
            close_producer(self._producer)
        self._producer = None


class HttpFarm(Farm):
    """After a failure it asks what the server has: all that it acknowledged, and all or none of the last message."""

    def __init__(self, url, states_a_second):
        super().__init__(states_a_second)
        self._url, self._http, self._in_doubt = url, httpx.Client(timeout=120), False
        self.refusals = 0

    def deliver(self, number):
        with suppress(httpx.TransportError, httpx.HTTPStatusError):
            if self._in_doubt:
                extra = self._http.get(f"{self._url()}/v1/summary").raise_for_status().json()["states"] - self.states
                assert extra in (0, len(contents(number).states)), f"{extra} states beyond those acknowledged"
                self._in_doubt = False
                if extra:
                    return True
            self._in_doubt = True
            answer = self._http.post(f"{self._url()}/v1/events", content=message(number))
            assert answer.status_code in (200, 503), answer.text
            self.refusals += answer.status_code == 503
            self._in_doubt = not answer.is_success
        return not self._in_doubt

    def close(self):
        self._http.close()
