"""The publisher: callers check and queue events, and one thread packs and delivers them."""

import logging
import os
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn, Self

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.farms.checking import checked
from hearthcast.stream.farms.destinations import connect
from hearthcast.stream.farms.errors import DeliveryError, Event, Rejected, RejectedError
from hearthcast.stream.farms.packing import Packer
from hearthcast.stream.farms.text import ids_of

log = logging.getLogger(__name__)

_KEPT_REJECTS = 1000
_ONE_PROCESS = "a Publisher works only in the process that made it; make one in each process"


class Publisher:
    """Publishes a farm's events, to the brokers at `kafka` or the server at `url`. Threads may share one.

    `settings` are the commands' Kafka options, such as `topic_prefix` or `tls_ca`. Those that are not given, and
    `kafka`, `url` and `token`, come from their `HEARTHCAST_*` variables. An event waits up to `linger` seconds for
    others, and at most `buffer_bytes` of events, counted as JSON, are held. A message fails after `timeout` seconds.
    """

    def __init__(
        self,
        kafka: str | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        linger: float = 0.25,
        buffer_bytes: int = 8 * 2**20,
        timeout: float = 120,
        **settings: str | int | Path | None,
    ) -> None:
        if not (0 <= linger <= 3600 and 1 <= timeout <= 86_400 and buffer_bytes > 0):
            raise HearthcastError("linger must be from 0 to 3,600, timeout from 1 to 86,400, and buffer_bytes over 0")
        if kafka is not None and (not isinstance(kafka, str) or "://" in kafka):
            raise HearthcastError('kafka must be like "host:9092,host:9092"; give the address of a server as url=')
        self._destination = connect({"kafka": kafka, "url": url, "token": token, **settings}, timeout)
        self._packer = Packer(self._destination.lanes)
        self._linger, self._buffer_bytes, self._process = linger, buffer_bytes, os.getpid()

        self._changed = threading.Condition(threading.Lock())
        """Guards all that follows."""
        self._queue: list[Event] = []
        self._queued_bytes = self._sending_bytes = 0
        self._due = 0.0
        """When the queue is to be sent."""
        self._taken = self._delivered = 0
        self._sending = self._closed = False
        self._rejects: list[Rejected] = []
        self._reject_count = 0
        self._failure: str | None = None
        """Once there is one, the queue has all that was not delivered."""

    @property
    def delivered(self) -> int:
        """How many events have been acknowledged, with any that the server rejected."""
        return self._delivered

    def publish(self, event: Mapping[str, Any]) -> None:
        """Queue a copy of a state, a result or a deck. It blocks while the buffer is full.

        Raises `BadEventError` if this event is not valid, and `DeliveryError` once a delivery has failed.
        """
        self._check_process()
        copy, size = checked(event)
        with self._changed:
            while not (self._failure or self._has_room_for(size)):
                self._hurry()
                self._changed.wait()
            if self._failure:
                raise self._delivery_error(copy)
            if self._closed:
                raise HearthcastError("the Publisher is closed")
            if not self._sending:
                # No daemon, and it ends with the queue. So a process that ends without `close` waits just for that.
                threading.Thread(target=self._send_queue, name="hearthcast-publisher", daemon=False).start()
                self._sending = True
            if not self._queue:
                self._due = time.monotonic() + self._linger
            self._queue.append(copy)
            self._taken += 1
            self._queued_bytes += size
            if 2 * self._queued_bytes >= self._buffer_bytes:
                self._hurry()

    def flush(self) -> None:
        """Wait until all that was published before this call is acknowledged.

        Raises `DeliveryError` if any is not, and `RejectedError` for the server's rejects since the last flush.
        """
        self._check_process()
        with self._changed:
            wanted = self._taken
            self._hurry()
            self._changed.wait_for(lambda: self._delivered >= wanted or self._failure)
            if self._failure:
                raise self._delivery_error()
            rejects, count, self._rejects, self._reject_count = self._rejects, self._reject_count, [], 0
        if count:
            first = f"the first{ids_of(rejects[0].event)}: {rejects[0].detail}"
            raise RejectedError(f"the server rejected {count:,} of the events; {first}", count, rejects)

    def close(self) -> None:
        """Flush, and disconnect."""
        self._check_process()
        with self._changed:
            self._closed = True
        try:
            self.flush()
        finally:
            self._destination.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self.close()
        except DeliveryError:
            # One that this publisher's `publish` raised also holds the event of that call.
            if not (isinstance(error, DeliveryError) and any(one is self._queue[0] for one in error.undelivered[:1])):
                raise
        except RejectedError:
            # Each reject has been logged, and must not hide the farm's own error.
            if error is None:
                raise

    def __reduce__(self) -> NoReturn:
        raise HearthcastError(_ONE_PROCESS)

    def _check_process(self) -> None:
        """A forked child has the queue but none of the threads, so it would lose events or hang."""
        if os.getpid() != self._process:
            raise HearthcastError(_ONE_PROCESS)

    def _has_room_for(self, size: int) -> bool:
        held = self._queued_bytes + self._sending_bytes
        return not held or held + size <= self._buffer_bytes

    def _hurry(self) -> None:
        if self._due:
            self._due = 0.0
            self._changed.notify_all()

    def _delivery_error(self, *refused: Event) -> DeliveryError:
        undelivered = [*self._queue, *refused]
        counts = f"events delivered: {self._delivered:,}, undelivered: {len(undelivered):,}"
        return DeliveryError(f"{self._failure}; {counts}", self._delivered, undelivered)

    def _send_queue(self) -> None:
        while batch := self._next_batch():
            self._deliver(batch)

    def _next_batch(self) -> list[Event]:
        with self._changed:
            if self._failure or not self._queue:
                self._sending = False
                return []
            while (left := self._due - time.monotonic()) > 0:
                self._changed.wait(left)
            batch, self._queue = self._queue, []
            self._sending_bytes, self._queued_bytes = self._queued_bytes, 0
            return batch

    def _deliver(self, batch: list[Event]) -> None:
        acknowledged: list[Event] = []
        rejects: list[Rejected] = []
        failure = None
        try:
            for message, refused in self._destination.deliver(self._packer.pack(batch)):
                acknowledged += message.events
                rejects += refused
        # Whatever the fault, callers must hear of it, or they would wait for ever.
        except Exception as error:  # noqa: BLE001
            failure = str(error) if isinstance(error, HearthcastError) else repr(error)
        for reject in rejects:
            log.warning("The server rejected an event%s: %s", ids_of(reject.event), reject.detail)
        with self._changed:
            self._delivered += len(acknowledged)
            self._reject_count += len(rejects)
            self._rejects += rejects[: _KEPT_REJECTS - len(self._rejects)]
            self._sending_bytes, self._failure = 0, failure
            if failure:
                done = set(map(id, acknowledged))
                self._queue[:0] = [event for event in batch if id(event) not in done]
            self._changed.notify_all()
        if failure:
            log.error("The publisher has stopped: %s", self._delivery_error())
