"""Consistent copies of the database, for batch jobs and users' own SQL, made while appends go on."""

import threading
from datetime import UTC, datetime
from pathlib import Path

from hearthcast.schemas.events import STATE
from hearthcast.stream.encoding.arrow import regrouped
from hearthcast.stream.store.database import Database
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
        with self._lock:
            self._folder.mkdir(exist_ok=True)
            draft = self._folder / "draft"
            self._remove_drafts()
            quoted = str(draft).replace("'", "''")
            self._database.execute(f"ATTACH '{quoted}' AS snapshot (TYPE duckdb)")
            try:
                try:
                    self._copy()
                finally:
                    self._database.execute("DETACH snapshot")
                path = draft.replace(self._folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}Z.duckdb")
            finally:
                self._remove_drafts()
            for old in self.newest_first()[KEPT_SNAPSHOTS:]:
                old.unlink()
            return path

    def _copy(self) -> None:
        with self._samples.held():
            with self._database.transaction() as sql:
                sql.run(f"COPY FROM DATABASE {self._database.path.stem} TO snapshot")
                sql.run("CREATE TABLE snapshot.sampled_states AS FROM empty", empty=STATE.schema.empty_table())
                files = self._samples.read(sql)
            # A transaction holds on to every Arrow table that it was given, so each gets only so much.
            for states in regrouped(files, _STATES_AT_ONCE):
                with self._database.transaction() as sql:
                    sql.insert("snapshot.sampled_states", states)

    def _remove_drafts(self) -> None:
        for name in ("draft", "draft.wal"):
            (self._folder / name).unlink(missing_ok=True)
