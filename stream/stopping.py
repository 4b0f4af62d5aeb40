"""Runs a loop until SIGTERM or SIGINT, and lets it finish its turn."""

import logging
import signal
import threading
import time
from collections.abc import Callable

from hearthcast.schemas.errors import HearthcastError

log = logging.getLogger(__name__)

GRACE_SECONDS = 20


def run_until_signalled(loop: Callable[[threading.Event], None]) -> None:
    """The loop runs on a thread of its own, since a commit to a broker that is down cannot be interrupted."""
    stop, signalled_at = threading.Event(), []
    failures: list[BaseException] = []

    def run() -> None:
        try:
            loop(stop)
        except BaseException as error:  # noqa: BLE001
            failures.append(error)

    def on_signal(*_: object) -> None:
        signalled_at.append(time.monotonic())
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)
    thread = threading.Thread(target=run, name="loop", daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.2)
        if thread.is_alive() and signalled_at and time.monotonic() - signalled_at[0] > GRACE_SECONDS:
            raise HearthcastError(
                "stopped without an answer from Kafka; any batch in hand will be scored again"
            )
    if failures:
        raise failures[0]
    log.info("Stopped")
