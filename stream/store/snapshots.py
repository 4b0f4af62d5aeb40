"""Consistent copies of the database, for batch jobs and users' own SQL, made while appends go on."""

import threading
from datetime import UTC, datetime
from pathlib import Path

from hearthcast.stream.store.database import Database

KEPT_SNAPSHOTS = 3


class Snapshots:
    def __init__(self, database: Database) -> None:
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
                    with self._database.transaction() as sql:
                        sql.run(f"COPY FROM DATABASE {self._database.path.stem} TO snapshot")
                finally:
                    self._database.execute("DETACH snapshot")
                path = draft.replace(self._folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}Z.duckdb")
            finally:
                self._remove_drafts()
            for old in self.newest_first()[KEPT_SNAPSHOTS:]:
                old.unlink()
            return path

    def _remove_drafts(self) -> None:
        for name in ("draft", "draft.wal"):
            (self._folder / name).unlink(missing_ok=True)
