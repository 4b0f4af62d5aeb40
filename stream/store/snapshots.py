"""Consistent copies of the database, for batch jobs, backups and users' own SQL, made while appends go on."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from hearthcast.schemas.events import STATE
from hearthcast.stream.encoding.arrow import regrouped
from hearthcast.stream.store.backups import write_backup
from hearthcast.stream.store.database import Database, Sql
from hearthcast.stream.store.samples import Samples

KEPT_SNAPSHOTS = 3

_STATES_AT_ONCE = 250_000


class Snapshots:
    def __init__(self, database: Database, samples: Samples) -> None:
        self._samples = samples
        self._database, self._folder, self._lock = database, database.folder / "snapshots", threading.Lock()

    def newest_first(self) -> list[Path]:
        return sorted(self._folder.glob("????????T*Z.duckdb"), reverse=True)

    def take(self) -> Path:
        """The file gets its name only once it is whole. Older ones beyond the last few are removed."""
        with self._draft() as draft, self._samples.held():
            with self._attached(draft):
                self._copy_with_states()
            path = draft.replace(self._folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}Z.duckdb")
            for old in self.newest_first()[KEPT_SNAPSHOTS:]:
                old.unlink()
            return path

    def back_up(self, file: IO[bytes]) -> None:
        with self._draft() as draft, self._samples.held():
            with self._attached(draft), self._copying() as sql:
                samples = self._samples.paths(sql)
            write_backup(file, self._database.folder, draft, samples)

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        with self._lock:
            self._folder.mkdir(exist_ok=True)
            self._remove_drafts()
            try:
                yield self._folder / "draft"
            finally:
                self._remove_drafts()

    @contextmanager
    def _attached(self, draft: Path) -> Iterator[None]:
        quoted = str(draft).replace("'", "''")
        self._database.execute(f"ATTACH '{quoted}' AS snapshot (TYPE duckdb)")
        try:
            yield
        finally:
            self._database.execute("DETACH snapshot")

    @contextmanager
    def _copying(self) -> Iterator[Sql]:
        """The transaction sees the store just as it was copied."""
        with self._database.transaction() as sql:
            sql.run(f"COPY FROM DATABASE {self._database.path.stem} TO snapshot")
            yield sql

    def _copy_with_states(self) -> None:
        with self._copying() as sql:
            sql.run("CREATE TABLE snapshot.sampled_states AS FROM empty", empty=STATE.schema.empty_table())
            files = self._samples.read(sql)
        # A transaction holds on to every Arrow table that it was given, so each gets only so much.
        for states in regrouped(files, _STATES_AT_ONCE):
            with self._database.transaction() as sql:
                sql.insert("snapshot.sampled_states", states)

    def _remove_drafts(self) -> None:
        for name in ("draft", "draft.wal"):
            (self._folder / name).unlink(missing_ok=True)
