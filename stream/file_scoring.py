"""Runs files through the service on every core, in order, and reports their rejects."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa

from hearthcast.stream.decoding.batch import Batch
from hearthcast.stream.decoding.decoder import Events, decode
from hearthcast.stream.decoding.files import describe, read_files
from hearthcast.stream.features.reading import Familiarity
from hearthcast.stream.model.blend import Blend
from hearthcast.stream.process.threads import cpu_budget
from hearthcast.stream.scoring import Scored, start_batch

log = logging.getLogger(__name__)

_MAX_THREADS = 8


class FileRun:
    """One pass over some files. Each reject is reported on standard error as it is met."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._batches = read_files(paths)
        self.rejected = 0

    def decoded(self) -> Iterator[Events]:
        for path, events in self._map(decode):
            self._report(path, events.rejects)
            yield events

    def scored(self, blend: Blend) -> Iterator[Scored]:
        met = Familiarity()
        for path, started in self._map(lambda batch: start_batch(blend, batch)):
            scored = started.collect()
            self._report(path, scored.events.rejects)
            met = met.plus(scored.familiarity)
            yield scored
        if met.unknown_cards or met.unknown_heroes:
            log.warning(
                "Scored, but unknown to the model: %d of %d cards and %d of %d heroes",
                *(met.unknown_cards, met.cards, met.unknown_heroes, met.heroes),
            )

    def _map[Result](self, work: Callable[[Batch], Result]) -> Iterator[tuple[Path, Result]]:
        threads = min(cpu_budget(), _MAX_THREADS)
        running: deque[tuple[Path, Future[Result]]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for path, batch in self._batches:
                running.append((path, pool.submit(work, batch)))
                if len(running) > threads:
                    path, oldest = running.popleft()
                    yield path, oldest.result()
            for path, future in running:
                yield path, future.result()

    def _report(self, path: Path, rejects: pa.Table) -> None:
        self.rejected += len(rejects)
        for reject in rejects.drop_columns("payload").to_pylist():
            print(describe(path, reject), file=sys.stderr)
