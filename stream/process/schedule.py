"""`serve --nightly`: starts `hearthcast nightly` once a day, as a child process."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5
_GRACE_SECONDS = 5


def next_run(at: time, after: datetime) -> datetime:
    """The first moment after `after` at which the time in UTC is `at`."""
    today = datetime.combine(after.astimezone(UTC).date(), at, UTC)
    return today if today > after else today + timedelta(days=1)


class Schedule:
    def __init__(
        self,
        at: time,
        data: Path,
        models: str | None = None,
        cards: Path | None = None,
        device: str = "auto",
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        token: str | None = None,
    ) -> None:
        self._at, self._clock, self.due = at, clock, next_run(at, clock())
        # A URI may hold a secret, and any user can read a command line.
        self._options: Mapping[str, object] = {
            "DATA": data,
            "MODELS": models,
            "CARDS": cards,
            "DEVICE": device,
            "URL": None,
            "TOKEN": token,
        }
        self.child: subprocess.Popen[bytes] | None = None

    def run(self, stop: threading.Event) -> None:
        log.info("The next nightly run is at %s", f"{self.due:%Y-%m-%d %H:%M} UTC")
        try:
            while not stop.wait(_LOOK_SECONDS):
                self.turn()
        finally:
            self._end_child()

    def turn(self) -> None:
        """A run that falls due while the last is still going starts when that ends."""
        if self.child and (status := self.child.poll()) is not None:
            log.log(logging.ERROR if status else logging.INFO, "The nightly run ended with status %d", status)
            self.child = None
        if not self.child and (now := self._clock()) >= self.due:
            self.due = next_run(self._at, now)
            try:
                self.child = self._start()
            except OSError as error:
                log.error("Cannot start the nightly run: %s", error)

    def _start(self) -> "subprocess.Popen[bytes]":
        options = {f"HEARTHCAST_{name}": str(value or "") for name, value in self._options.items()}
        command = [sys.executable, "-P", "-m", "hearthcast.stream.cli", "nightly"]
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=2, env={**os.environ, **options})
        log.info("Started the nightly run as process %d", child.pid)
        return child

    def _end_child(self) -> None:
        if self.child:
            self.child.terminate()
            try:
                self.child.wait(_GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                self.child.kill()
                self.child.wait()
