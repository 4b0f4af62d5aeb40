"""Runs a service's loops until SIGTERM or SIGINT, and lets each finish its turn."""

import logging
import signal
import threading
import time
from collections.abc import Callable

from hearthcast.schemas.errors import HearthcastError

log = logging.getLogger(__name__)

GRACE_SECONDS = 20

Loop = Callable[[threading.Event], None]
"""Works until the event is set."""


def run_until_signalled(*loops: Loop) -> None:
    """When one loop ends or fails, all stop.

    Each has a thread of its own, since a commit to a broker that is down cannot be interrupted.
    """
    stop = threading.Event()
    failures: list[BaseException] = []

    def run(loop: Loop) -> None:
        try:
            loop(stop)
        except BaseException as error:  # noqa: BLE001
            failures.append(error)
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    threads = [threading.Thread(target=run, args=[loop], daemon=True) for loop in loops]
    for thread in threads:
        thread.start()
    while not stop.is_set():
        time.sleep(0.1)
    deadline = time.monotonic() + GRACE_SECONDS
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    if failures:
        raise failures[0]
    if any(thread.is_alive() for thread in threads):
        raise HearthcastError(f"still busy after {GRACE_SECONDS} s; what was not committed will be done again")
    log.info("Stopped")
