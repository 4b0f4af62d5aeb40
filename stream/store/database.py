"""Opens the DuckDB file as its only owner, migrates it, and runs SQL in transactions."""

import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.process.threads import cpu_budget

FILE, OWNER = "hearthcast.duckdb", "owner.txt"
MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
"""Applied in order, each once. A released one never changes."""

INCLUDED = "run NOT IN (SELECT run FROM excluded_runs)"
"""The condition that every figure is under."""
OF_THE_RUN = f"{INCLUDED} AND run = coalesce($run, run)"
"""The same, narrowed to `$run` unless that is null."""

WRITE_FAILURES = (duckdb.OperationalError, OSError)
"""Of a full disk, say. The transaction is rolled back, and can be tried again."""

_MEMORY_LIMIT = "512MB"


class Sql:
    """One transaction. A statement takes values as `$name`, and Arrow tables by their names."""

    def __init__(self, cursor: duckdb.DuckDBPyConnection) -> None:
        self._cursor = cursor

    def table(self, query: str, /, **arguments: Any) -> pa.Table:
        with self._tables_among(arguments):
            return self._cursor.sql(query, params=arguments or None).to_arrow_table()

    def run(self, statement: str, /, **arguments: Any) -> int:
        """Returns how many rows it changed."""
        with self._tables_among(arguments):
            changed = self._cursor.execute(statement, arguments).fetchall()
        return int(changed[0][0]) if changed else 0

    def rows(self, statement: str, /, **arguments: Any) -> list[dict[str, Any]]:
        return self.table(statement, **arguments).to_pylist()  # type: ignore[no-any-return]

    def value(self, statement: str, /, **arguments: Any) -> Any:
        """The first value of the first row, or None."""
        column = self.table(statement, **arguments).column(0)
        return column[0].as_py() if len(column) else None

    def insert(self, into: str, rows: pa.Table) -> None:
        if len(rows):
            self.run(f"INSERT INTO {into} BY NAME FROM added", added=rows)

    @contextmanager
    def _tables_among(self, arguments: dict[str, Any]) -> Iterator[None]:
        tables = [name for name, value in arguments.items() if isinstance(value, pa.Table)]
        for name in tables:
            self._cursor.register(name, arguments.pop(name))
        yield
        for name in tables:
            self._cursor.unregister(name)


class HeldError(HearthcastError):
    def __init__(self, folder: Path, holder: str) -> None:
        super().__init__(f"{folder} is held by {holder}; stop that, or name another folder with --data")
        server = re.fullmatch(r"process \d+ on (.*), serving at (http://\S+)", holder)
        self.holder, self.elsewhere = holder, bool(server and server[1] != socket.gethostname())
        self.url = server[2] if server and not self.elsewhere else None
        """The holder's address, if it is a server on this host."""


class BrokenError(HearthcastError):
    """After a checkpoint has failed, DuckDB refuses all work until the file is opened again."""


def look_for_store(folder: Path, advice: str = "") -> None:
    if not (folder / FILE).exists():
        raise HearthcastError(f"{folder} holds no store; name the folder of `serve` with --data{advice}")


def connection_settings() -> dict[str, Any]:
    return {
        "threads": cpu_budget(),
        "memory_limit": _MEMORY_LIMIT,
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
    }


def check_schema(sql: Sql, path: Path) -> int:
    """Returns its version."""
    version: int = sql.value("SELECT version FROM schema_version")
    if version > len(MIGRATIONS):
        raise HearthcastError(f"{path} has schema {version}, and this Hearthcast knows {len(MIGRATIONS)}; upgrade it")
    return version


class Database:
    """Never open the file in any other way in this process: closing it would drop DuckDB's lock."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.path = folder.absolute(), folder.absolute() / FILE
        try:
            self._connection = duckdb.connect(self.path, config=connection_settings())
        except duckdb.Error as error:
            raise self._why_not(error) from None
        self._connection.execute("SET GLOBAL TimeZone = 'UTC'")
        self.note_owner("no address yet")
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def transaction(self) -> Iterator[Sql]:
        """Any thread may have one. Closing the cursor rolls back what was not committed."""
        with self._cursor() as cursor:
            cursor.begin()
            yield Sql(cursor)
            cursor.commit()

    def execute(self, statement: str) -> None:
        """For statements that cannot be part of a transaction."""
        with self._cursor() as cursor:
            cursor.execute(statement)

    def checkpoint(self) -> None:
        """Makes the room of deleted rows free. A reader can put that off until the next time."""
        with suppress(duckdb.TransactionException):
            self.execute("CHECKPOINT")

    def note_owner(self, address: str) -> None:
        """For the message that a second server gets, and for a nightly run to find this one."""
        (self.folder / OWNER).write_text(f"process {os.getpid()} on {socket.gethostname()}, serving at {address}\n")

    def size(self) -> int:
        """Of all files in the folder."""
        total = 0
        for path in self.folder.rglob("*.*"):
            with suppress(FileNotFoundError):
                total += path.stat().st_size
        return total

    def close(self) -> None:
        (self.folder / OWNER).unlink(missing_ok=True)
        self._connection.close()

    @contextmanager
    def _cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            with self._connection.cursor() as cursor:
                yield cursor
        except duckdb.FatalException as error:
            raise BrokenError(f"DuckDB has given up on {self.path}; what it committed is safe: {error}") from None

    def _why_not(self, error: duckdb.Error) -> HearthcastError:
        if "lock" not in str(error).lower():
            return HearthcastError(f"cannot open {self.path}: {error}")
        try:
            return HeldError(self.folder, (self.folder / OWNER).read_text().strip())
        except FileNotFoundError:
            return HeldError(self.folder, f"another program ({error})")

    def _migrate(self) -> None:
        with self.transaction() as sql:
            sql.run("CREATE TABLE IF NOT EXISTS schema_version AS SELECT 0 AS version")
            version = check_schema(sql, self.path)
            for number, migration in enumerate(MIGRATIONS[version:], version + 1):
                sql.run(migration.read_text())
                sql.run("UPDATE schema_version SET version = $number", number=number)
