"""The record and the report of each nightly run. They are in the registry, which every run and the server share."""

import re
import threading
import time
from contextlib import suppress

from hearthcast.schemas.errors import HearthcastError
from hearthcast.schemas.registry import NightlyRun, last_success
from hearthcast.stream.locations import Location
from hearthcast.stream.registry.pruning import ABANDONED_SECONDS, clear_leftovers
from hearthcast.stream.registry.registry import Registry, read_json, write_json

KEPT_RUNS = 30

_FILE = re.compile(r"(\d{8}T\d{12}Z)\.(json|html)")


class Runs:
    def __init__(self, registry: Registry) -> None:
        self._registry, self._folder = registry, registry.root / "nightly"
        self.newest_first: list[NightlyRun] = []
        """As of the last `look`."""
        self.look()

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(self._registry.poll_seconds):
            self.look()

    def look(self) -> None:
        """Reads only the records that are new. What cannot be read now is tried again the next time."""
        known = {run.name: run for run in self.newest_first}
        with suppress(HearthcastError):
            runs = (known.get(name) or self._read(name) for name in self._names())
            self.newest_first = [run for run in runs if run]

    def report(self, name: str) -> Location:
        return self._folder / f"{name}.html"

    def add(self, run: NightlyRun, report: str) -> None:
        """The record comes last, so that every run that is listed has its report."""
        self.report(run.name).write(report.encode())
        write_json(self._folder / f"{run.name}.json", run)

    def prune(self) -> None:
        """The last success stays, however many failures follow it."""
        self.look()
        success = last_success(self.newest_first)
        for name in self._names()[KEPT_RUNS:]:
            if not success or name != success.name:
                (self._folder / f"{name}.json").remove()
                self.report(name).remove()
        clear_leftovers(self._folder, time.time() - ABANDONED_SECONDS)

    def _names(self) -> list[str]:
        return sorted({found[1] for found in map(_FILE.fullmatch, self._folder.listing()) if found}, reverse=True)

    def _read(self, name: str) -> NightlyRun | None:
        with suppress(HearthcastError):
            run = read_json(self._folder / f"{name}.json", NightlyRun)
            return run if run and run.name == name else None
        return None
