"""Tables that wait in a temporary file, for jobs that need several passes over more than fits in memory."""

import tempfile
from collections.abc import Iterator

import pyarrow as pa

from hearthcast.stream.encoding.arrow import arrow_stream, unpack


class Spool:
    """A list of tables on disk. The file has no name, so it goes with the process however that ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._sizes: list[int] = []

    def append(self, table: pa.Table) -> None:
        self._file.seek(sum(self._sizes))
        self._sizes.append(self._file.write(arrow_stream(table, "lz4")))

    def __iter__(self) -> Iterator[pa.Table]:
        start = 0
        for size in self._sizes:
            self._file.seek(start)
            yield unpack(self._file.read(size))
            start += size

    def close(self) -> None:
        self._file.close()
