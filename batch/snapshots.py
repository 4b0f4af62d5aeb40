"""Opens a snapshot of the store, to read it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from hearthcast.schemas.errors import HearthcastError
from hearthcast.stream.store.database import Sql, check_schema, connection_settings


@contextmanager
def reading(snapshot: Path, scratch: Path) -> Iterator[Sql]:
    """Once it is open, the store may prune the file."""
    settings = {**connection_settings(), "temp_directory": str(scratch / "spill")}
    try:
        connection = duckdb.connect(snapshot, read_only=True, config=settings)
    except duckdb.Error as error:
        raise HearthcastError(f"cannot open the snapshot {snapshot}: {error}") from None
    with connection:
        connection.execute("SET TimeZone = 'UTC'")
        check_schema(sql := Sql(connection), snapshot)
        yield sql
